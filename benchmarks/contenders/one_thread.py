"""One 6 s clip on one thread: our network, its two ONNX graphs, and the stock network's two."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from threadpoolctl import threadpool_limits
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.contenders.matrix_rate import best_rate, cpu_products
from benchmarks.measuring import as_contender, median_calls
from benchmarks.profiles import onnx_profile
from samevoice.export.pipeline import export
from samevoice.inference.graph import open_session
from samevoice.inference.loading import load_speaker_model
from samevoice.inference.record import GRAPH, QUANTISED_GRAPH


def main(model: str) -> dict:
    torch.set_num_threads(1)
    threadpool_limits(1)
    clip = np.random.default_rng(0).normal(0, 3000, 96_000).astype(np.int16)
    wave = {"waveform": clip[None] / np.float32(32_768)}
    # As WeSpeaker deploys it, the peer's graph starts from features, which are not timed.
    features, stock = torch.randn(1, 601, 80), ECAPA_TDNN(80, channels=[1024] * 4 + [1536]).eval()
    with tempfile.TemporaryDirectory() as scratch:
        out, stock_graph = Path(scratch, "ours"), Path(scratch, "stock.onnx")
        export(model, out, with_int8=True)
        torch.onnx.export(stock, (features,), stock_graph, input_names=["x"], dynamo=False)
        # ONNX Runtime's own quantiser, with each type of weight. The faster one is the peer.
        int8_peers = {}
        for kind in (QuantType.QInt8, QuantType.QUInt8):
            quantised = Path(scratch, f"{kind}.onnx")
            quantize_dynamic(stock_graph, quantised, weight_type=kind)
            int8_peers[str(kind)] = open_session(quantised)
        peer = open_session(stock_graph)
        graphs = {"graph": out / GRAPH, "int8": out / QUANTISED_GRAPH}
        graph, int8 = map(open_session, graphs.values())
        profiles = {
            f"{name}_profile": onnx_profile(path, lambda session: session.run(None, wave))
            for name, path in graphs.items()
        }
    network = load_speaker_model(model, "cpu").encoder
    with FlopCounterMode(display=False) as counter:
        network.embed([clip])
    given = {"x": features.numpy()}
    times = median_calls(
        network=lambda: network.embed([clip]),
        graph=lambda: graph.run(None, wave),
        int8=lambda: int8.run(None, wave),
        peer=lambda: peer.run(None, given),
        **{kind: partial(session.run, None, given) for kind, session in int8_peers.items()},
    )
    times["int8_peer"] = min(times.pop(kind) for kind in int8_peers)
    operations, floors = counter.get_total_flops(), {}
    for precision in ("fp32", "int8"):
        rate, library = best_rate(cpu_products(precision, threads=1))
        floors |= {f"{precision}_floor": operations / rate, f"{precision}_library": library}
    return times | floors | profiles | {"operations": operations}


if __name__ == "__main__":
    as_contender(main)

"""One 6 s clip on one thread: our network, its two ONNX graphs, and the stock network's graph."""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measuring import as_contender, median_calls
from benchmarks.profiles import onnx_profile
from samevoice.export.pipeline import GRAPH, QUANTISED_GRAPH, export
from samevoice.steps.embed import load_speaker_model

SIZE = 2048


def session_of(graph: Path | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options)


def int8_product() -> bytes:
    """A graph of one large product, whose rate sets the floor for 8-bit weights."""
    weight = numpy_helper.from_array(np.ones((SIZE, SIZE), np.int8), "w")
    given = helper.make_tensor_value_info("x", TensorProto.UINT8, (SIZE, SIZE))
    made = helper.make_tensor_value_info("y", TensorProto.INT32, (SIZE, SIZE))
    node = helper.make_node("MatMulInteger", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "product", [given], [made], [weight])
    versions = {"ir_version": 10, "opset_imports": [helper.make_opsetid("", 18)]}
    return helper.make_model(graph, **versions).SerializeToString()


def main(model: str) -> dict:
    torch.set_num_threads(1)
    clip = np.random.default_rng(0).normal(0, 3000, 96_000).astype(np.int16)
    wave = {"waveform": clip[None] / np.float32(32_768)}
    # As WeSpeaker deploys it, the peer's graph starts from features, which are not timed.
    features, stock = torch.randn(1, 601, 80), ECAPA_TDNN(80, channels=[1024] * 4 + [1536]).eval()
    with tempfile.TemporaryDirectory() as scratch:
        out, stock_graph = Path(scratch, "ours"), Path(scratch, "stock.onnx")
        export(model, out, with_int8=True)
        torch.onnx.export(stock, (features,), stock_graph, input_names=["x"], dynamo=False)
        peer, product = session_of(stock_graph), session_of(int8_product())
        graphs = {"graph": out / GRAPH, "int8": out / QUANTISED_GRAPH}
        graph, int8 = map(session_of, graphs.values())
        profiles = {
            f"{name}_profile": onnx_profile(path, lambda session: session.run(None, wave))
            for name, path in graphs.items()
        }
    network = load_speaker_model(model, "cpu").encoder
    with FlopCounterMode(display=False) as counter:
        network.embed([clip])
    square, bytes_square = torch.randn(SIZE, SIZE), np.ones((SIZE, SIZE), np.uint8)
    times = median_calls(
        network=lambda: network.embed([clip]),
        graph=lambda: graph.run(None, wave),
        int8=lambda: int8.run(None, wave),
        peer=lambda: peer.run(None, {"x": features.numpy()}),
        fp32_product=lambda: square @ square,
        int8_product=lambda: product.run(None, {"x": bytes_square}),
    )
    operations = counter.get_total_flops()
    floors = {
        f"{kind}_floor": times[f"{kind}_product"] * operations / (2 * SIZE**3)
        for kind in ("fp32", "int8")
    }
    return times | floors | profiles | {"operations": operations}


if __name__ == "__main__":
    as_contender(main)

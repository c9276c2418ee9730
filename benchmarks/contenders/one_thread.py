"""One 6 s clip on one thread: our network, our int8 graph, and the stock one in ONNX Runtime."""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measuring import as_contender, median_call
from samevoice.workflows.embed import load_embedder
from samevoice.workflows.export import QUANTISED_GRAPH, export


def main(model: str) -> dict:
    torch.set_num_threads(1)
    clip = np.random.default_rng(0).normal(0, 3000, 96_000).astype(np.int16)
    with tempfile.TemporaryDirectory() as scratch:
        export(model, Path(scratch, "ours"), with_int8=True)
        ours, int8 = (
            load_embedder(name, "cpu") for name in (model, Path(scratch, "ours", QUANTISED_GRAPH))
        )
        # As WeSpeaker deploys it, the peer's graph starts from features, which are not timed.
        features, stock = (
            torch.randn(1, 601, 80),
            ECAPA_TDNN(80, channels=[1024] * 4 + [1536]).eval(),
        )
        torch.onnx.export(
            stock, (features,), f"{scratch}/stock.onnx", input_names=["x"], dynamo=False
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        peer = onnxruntime.InferenceSession(f"{scratch}/stock.onnx", options)
    with FlopCounterMode(display=False) as counter:
        ours.embed([clip])
    return {
        "ours": median_call(lambda: ours.embed([clip])),
        "int8": median_call(lambda: int8.embed([clip])),
        "peer": median_call(lambda: peer.run(None, {"x": features.numpy()})),
        "operations": counter.get_total_flops(),
    }


if __name__ == "__main__":
    as_contender(main)

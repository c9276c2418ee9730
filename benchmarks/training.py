"""ECAPA training, from disk to optimiser step."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import wav_corpus
from benchmarks.measuring import Row, contend, machine

CROPS = 1000


def on_cpu(scratch: Path) -> Iterator[Row]:
    for channels, steps in ((512, 3), (1024, 2)):
        shared = {
            "channels": channels,
            "steps": steps,
            "speakers": 20,
            "batch_size": 40,
            "num_workers": 2,
        }
        peers = {"as shipped": ({"precision": "fp32"}, "3x")}
        if machine("cpu")["precision"] == "bf16":
            peers["in bf16"] = ({"precision": "bf16"}, "1.25x")
        yield from _race(scratch, "cpu", shared, {}, peers)


def on_gpu(scratch: Path) -> Iterator[Row]:
    # 160 is the recipe's own batch: 32 clips, five times over.
    shared = {"channels": 1024, "steps": 80, "speakers": 5994, "batch_size": 160, "num_workers": 4}
    ours = {"batch_size": 128, "steps": 400, "compile": True, "num_workers": 2}
    peers = {
        "as shipped": ({"precision": "fp32"}, ""),
        "in bf16, compiled": ({"precision": "bf16", "compile": True}, "2x; 9,300 crops/s"),
    }
    yield from _race(scratch, "cuda", shared, ours, peers)


def _race(scratch: Path, device: str, shared: dict, own: dict, peers: dict) -> Iterator[Row]:
    shared = shared | {
        "corpus": wav_corpus(scratch),
        "device": "cuda:0" if device == "cuda" else device,
    }
    ours = contend("our_training", **shared | own)
    for name, (options, target) in peers.items():
        peer = contend("speechbrain_training", **shared | options)
        yield Row(
            f"Train ECAPA C={shared['channels']}, {CROPS:,} crops",
            CROPS * ours["crop"],
            f"SpeechBrain's recipe {name}",
            CROPS * peer["crop"],
            CROPS * ours["operations"] / machine(device)["rate"],
            target,
            f"{1 / ours['crop']:,.1f} crops/s; the loader alone gives {1 / ours['loader']:,.0f}",
        )

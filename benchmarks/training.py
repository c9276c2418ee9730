"""ECAPA training, from disk to optimiser step."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.inputs import wav_corpus
from benchmarks.measuring import Row, contend, machine

CROPS = 1000
ON_CPU = {"device": "cpu", "speakers": 20, "batch_size": 40, "num_workers": 2}
ON_GPU = {"device": "cuda:0", "speakers": 5994, "channels": 1024}
OURS_ON_GPU = ON_GPU | {"steps": 400, "batch_size": 128, "num_workers": 2, "compile": True}
# 160 is the recipe's own batch: 32 clips, five times over.
PEER_ON_GPU = ON_GPU | {"steps": 40, "batch_size": 160, "num_workers": 4}
PEER_AT_ITS_BEST = PEER_ON_GPU | {"precision": "bf16", "compile": True}


def on_cpu(scratch: Path) -> Iterator[Row]:
    for channels, steps in ((512, 8), (1024, 4)):
        options = ON_CPU | {"channels": channels, "steps": steps}
        peers = {"fp32": (options | {"precision": "fp32"}, "3x")}
        if machine("cpu")["precision"] == "bf16":
            peers["bf16"] = (options | {"precision": "bf16"}, "1.25x")
        yield from _race(scratch, "cpu", options, peers)


def on_gpu(scratch: Path) -> Iterator[Row]:
    peers = {
        "fp32": (PEER_ON_GPU | {"precision": "fp32"}, ""),
        "bf16, compiled": (PEER_AT_ITS_BEST, "3x; 15,000 crops/s"),
    }
    yield from _race(scratch, "cuda", OURS_ON_GPU, peers)


def fill_compiler_cache(scratch: Path) -> None:
    """Compile both sides at once, so that the timed runs find their kernels on disk."""
    brief = {"corpus": wav_corpus(scratch), "steps": 2}
    sides = {"our_training": OURS_ON_GPU, "speechbrain_training": PEER_AT_ITS_BEST}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: contend(name, **sides[name] | brief), sides))


def _race(scratch: Path, device: str, own: dict, peers: dict) -> Iterator[Row]:
    ours = contend("our_training", corpus=wav_corpus(scratch), **own)
    for name, (options, target) in peers.items():
        peer = contend("speechbrain_training", corpus=wav_corpus(scratch), **options)
        yield Row(
            f"Train ECAPA C={own['channels']}, {CROPS:,} crops",
            CROPS * ours["crop"],
            f"SpeechBrain's recipe, {name}",
            CROPS * peer["crop"],
            CROPS * ours["operations"] / machine(device)["rate"],
            target,
            f"{1 / ours['crop']:,.1f} crops/s; the loader alone gives {1 / ours['loader']:,.0f}",
            ours["profile"],
        )

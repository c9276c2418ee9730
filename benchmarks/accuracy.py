"""Time to a good model on real speech. SPEECH_EN names the corpus of results/README.md."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.inputs import wav_corpus
from benchmarks.measuring import SAMEVOICE, Row, contend, machine, run
from benchmarks.training import ON_CPU

SEEDS = (1, 2, 3)
# SpeechBrain's recipe takes this many crops at C=512 to reach 8.5% on that corpus.
PEER_CROPS = 13_400


def on_cpu(scratch: Path) -> Iterator[Row]:
    if "SPEECH_EN" not in os.environ:
        return
    seconds, eers = [], []
    for seed in SEEDS:
        out = scratch / f"small-corpus-{seed}"
        flags = "--corpus", "kaldi", "--data_folder", os.environ["SPEECH_EN"], "--device", "cpu"
        flags += "--seed", seed, "--output_folder", out
        seconds.append(run(*SAMEVOICE, "train", "ecapa_small_corpus", *flags).seconds)
        eers.append(json.loads((out / "metrics.json").read_text())["trials"]["cosine"]["eer"])
    options = ON_CPU | {"channels": 512, "steps": 8, "precision": "fp32"}
    peer = (
        PEER_CROPS * contend("speechbrain_training", corpus=wav_corpus(scratch), **options)["crop"]
    )
    target = "6x; 5.0%" if machine("cpu")["precision"] == "bf16" else "4x; 5.0%"
    each = ", ".join(f"{eer:.2%}" for eer in eers)
    note = f"cosine EER {mean(eers):.2%} ({each}); the peer's time is a projection"
    name = f"SpeechBrain's recipe, fp32, {PEER_CROPS:,} crops"
    yield Row("A whole run of `ecapa_small_corpus`", mean(seconds), name, peer, None, target, note)

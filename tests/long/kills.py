"""Kill a command at random moments until it ends, and compare with a run that was left alone.

python -m tests.long.kills [train|study] [KILLS]
"""

import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from samevoice.corpora.synthetic import SyntheticCorpus
from tests.helpers import COMMAND, flags, tiny_run, tiny_study

RESULTS = {"train": ["model/embedding_model.ckpt", "scores.txt"], "study": ["runs.csv"]}


def command(kind, corpus, out, size):
    if kind == "train":
        # Saving at every step makes it likely that a kill lands in a write.
        options = tiny_run(corpus, out, number_of_epochs=size, ckpt_interval_minutes=1e-6)
        return [*COMMAND, "train", "ecapa_c512", *flags(**options)]
    return [*COMMAND, "cltm", "iberian_ecapa", *flags(**tiny_study(corpus, out, samplings=size))]


def files_in(folder):
    return {Path(parent, name) for parent, _, names in os.walk(folder) for name in names}


def stage_of(out):
    done = {
        "report": "metrics.json",
        "score": "embeddings/cohort.json",
        "embed": "model/model.json",
        "train": "data/prepared.json",
        "cells": "cells",
    }
    stage = next((stage for stage, path in done.items() if (out / path).exists()), "prepare")
    return stage + " (in a write)" * any(path.name.startswith(".partial") for path in files_in(out))


def run_alone(words, out):
    """Returns each file's time of birth, counted from the log's."""
    births = {}
    process = subprocess.Popen(words, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        new = {path.relative_to(out) for path in files_in(out)} - set(births)
        births |= dict.fromkeys(new, time.monotonic())
        time.sleep(0.01)
    assert process.returncode == 0
    start = births[Path("log.txt")]
    return {path: born - start for path, born in births.items() if (out / path).exists()}


def kill_near(words, out, landmark, delay):
    """Kill `delay` after the run has written `landmark`. Returns whether it was still going."""
    began = time.time()
    process = subprocess.Popen(words, stderr=subprocess.DEVNULL)
    # The checkpoint is written again and again. Another landmark may stand from an earlier try,
    # and then counts from when this try first has something to say.
    is_checkpoint = landmark.suffix == ".ckpt" and landmark.parent.name == "save"
    signs = [landmark] if is_checkpoint else [landmark, "log.txt"]
    while process.poll() is None:
        with contextlib.suppress(FileNotFoundError):
            if max((out / name).stat().st_mtime for name in signs) > began:
                break
        time.sleep(0.005)
    time.sleep(delay)
    process.kill()
    assert process.wait() in (0, -signal.SIGKILL), "a run failed after a kill"
    return process.returncode != 0


def survives(kind, corpus, scratch, kills, size):
    """Whether the results are the same to the byte, and the stages in which the kills fell."""
    calm, out = scratch / "calm", scratch / "killed"
    rng = random.Random(0)
    births = run_alone(command(kind, corpus, calm, size), calm)
    # Moments are drawn over the files that a run writes, so that short stages get their share, and
    # training, which has but one file, gets half.
    files = sorted(set(births) - {Path(".lock"), Path("log.txt")}, key=births.get)
    shares = [len(files) if path.parent.name == "save" else 1 for path in files[:-1]]
    drawn = rng.choices(range(len(shares)), shares, k=kills)
    stages = Counter()
    for index in sorted(drawn):
        until_next = births[files[index + 1]] - births[files[index]]
        delay = rng.uniform(0, until_next / (1 + drawn.count(index)))
        if kill_near(command(kind, corpus, out, size), out, files[index], delay):
            stages[stage_of(out)] += 1
    subprocess.run(command(kind, corpus, out, size), stderr=subprocess.DEVNULL, check=True)
    is_same = all((calm / name).read_bytes() == (out / name).read_bytes() for name in RESULTS[kind])
    return is_same, stages


if __name__ == "__main__":
    kind = sys.argv[1]
    kills = int(sys.argv[2]) if len(sys.argv) > 2 else 20
    with tempfile.TemporaryDirectory() as scratch:
        made = SyntheticCorpus(speakers=14, bilinguals=6, clips=4, seconds=0.8)
        corpus = made.write(Path(scratch))
        is_same, stages = survives(kind, corpus, Path(scratch), kills, size=8)
    print(f"{stages.total()} kills: {dict(stages)}. Identical: {is_same}.")
    sys.exit(not is_same)

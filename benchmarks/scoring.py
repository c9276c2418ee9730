"""The whole `score` command, intervals included, at the sizes of VoxCeleb1-E and of TidyVoice."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import SAMEVOICE, Row, contend, run
from samevoice.trials import Trials, write_trials

SPEAKERS, CLIPS_EACH, COHORT, SIZE, TOP_K = 1251, 116, 5994, 192, 300


def on_cpu(scratch: Path) -> Iterator[Row]:
    rng, clips = np.random.default_rng(0), SPEAKERS * CLIPS_EACH
    ids = [f"id{n // CLIPS_EACH:05}/abcdefghijk/{n % CLIPS_EACH:05}.wav" for n in range(clips)]
    voices = rng.standard_normal((SPEAKERS, SIZE), np.float32).repeat(CLIPS_EACH, axis=0)
    test, cohort, listed = scratch / "test.npz", scratch / "cohort.npz", scratch / "trials.txt"
    np.savez(test, ids=ids, embeddings=voices + 1.4 * rng.standard_normal(voices.shape, np.float32))
    impostors = rng.standard_normal((COHORT, SIZE), np.float32)
    np.savez(cohort, ids=np.arange(COHORT).astype(str), embeddings=impostors)
    bare = contend("bare_asnorm", embeddings=test, cohort=cohort, top_k=TOP_K)["arithmetic"]

    for count in (580_000, 3_000_000, 12_000_000):
        one, other = rng.integers(clips, size=(2, count))
        other[::2] = one[::2] // CLIPS_EACH * CLIPS_EACH + other[::2] % CLIPS_EACH
        is_target = one // CLIPS_EACH == other // CLIPS_EACH
        write_trials(listed, Trials(pl.Series(ids), one, other, is_target))
        ours = run(*SAMEVOICE, "score", listed, test, "--cohort", cohort, "--out", scratch / "out")
        peer = ("AS-norm's bare arithmetic in NumPy", bare, None, "0.5x") if count < 1e6 else ()
        work = f"`score` with AS-norm, {count:,} trials"
        yield Row(work, ours.seconds, *peer, note=f"{ours.peak_gb:.2f} GB")

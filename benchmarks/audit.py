"""`audit` from embeddings, at TidyVoice's order of size and at a tenth of it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import SAMEVOICE, Row, run

LANGUAGES, CLIPS_EACH, SIZE = 40, 40, 256


def on_cpu(scratch: Path) -> Iterator[Row]:
    for speakers, target in ((500, ""), (5000, "120 s, 4 GB")):
        folder = planted_corpus(scratch, speakers)
        places = "--data_folder", folder / "manifest.csv", "--out", scratch / f"audit-{speakers}"
        done = run(*SAMEVOICE, "audit", folder / "e.npz", *places)
        work = f"`audit`, {speakers:,} bilinguals, {speakers * CLIPS_EACH:,} embeddings"
        yield Row(work, done.seconds, target=target, note=f"{done.peak_gb:.2f} GB; 40 languages")


def planted_corpus(scratch: Path, speakers: int) -> Path:
    """Each speaker has any two languages, which gives the most pairs to measure."""
    folder, rng = scratch / f"planted-{speakers}", np.random.default_rng(0)
    speaker = np.arange(speakers).repeat(CLIPS_EACH)
    spoken = rng.random((speakers, LANGUAGES)).argsort(axis=1)[:, :2]
    language = spoken[speaker, np.arange(len(speaker)) % 2]

    def normal(rows: int) -> np.ndarray:
        return rng.standard_normal((rows, SIZE), np.float32)

    vectors = normal(speakers)[speaker] + 0.6 * normal(LANGUAGES)[language]
    vectors += 1.6 * normal(len(speaker))
    clips = pl.DataFrame({"spk_id": speaker, "language": language}).with_columns(
        ID=pl.format("clip{}", pl.int_range(pl.len())),
        gender=pl.Series(["female", "male"]).gather(speaker % 2),
        duration=rng.uniform(1, 10, len(speaker)),
    )
    folder.mkdir()
    clips.write_csv(folder / "manifest.csv")
    np.savez(folder / "e.npz", ids=clips["ID"].to_list(), embeddings=vectors)
    return folder

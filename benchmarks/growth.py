"""How time and memory grow with ten times the speakers, clips and trials. The data is synthetic."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import SAMEVOICE, Row, contend, run
from samevoice.io.encoding import write_wav

CLIPS_EACH, SIZE, CLIP_SAMPLES = 10, 192, 3200
FACTOR = 10
TARGET = "12x for 10x the work"

# Seconds and peak memory in GB, for a number of speakers.
Measure = Callable[[Path, int], tuple[float, float]]


def on_cpu(scratch: Path, scale: float = 1) -> Iterator[Row]:
    jobs: dict[str, tuple[Measure, int]] = {
        "`prepare`": (_prepare, 200),
        "`shift` from embeddings": (_analysis("shift"), 300),
        "`bilingual` from embeddings": (_analysis("bilingual"), 300),
        "Drawing trials": (_drawing, 3000),
    }
    for work, (measure, speakers) in jobs.items():
        few = round(speakers * scale)
        seconds, peak_gb = measure(scratch / "growth", few)
        more_seconds, more_gb = measure(scratch / "growth", FACTOR * few)
        yield Row(f"{work}, {few:,} speakers", seconds, note=f"{peak_gb:.2f} GB")
        ratios = f"{more_seconds / seconds:.1f}x the time, {more_gb / peak_gb:.1f}x the memory"
        note = f"{more_gb:.2f} GB; {ratios}"
        yield Row(f"{work}, {FACTOR * few:,} speakers", more_seconds, target=TARGET, note=note)


def _clips(speakers: int) -> pl.DataFrame:
    """Every speaker has half of their clips in each of two languages."""
    number = pl.int_range(speakers * CLIPS_EACH)
    speaker = number // CLIPS_EACH
    return pl.select(
        ID=pl.format("id{}/{}.wav", speaker, number),
        spk_id=pl.format("id{}", speaker),
        language=(number % 2).replace_strict({0: "es", 1: "ca"}),
        gender=(speaker % 2).replace_strict({0: "female", 1: "male"}),
    )


def _prepare(scratch: Path, speakers: int) -> tuple[float, float]:
    """The clips are short, so that what is measured is the cost of their number."""
    corpus, sample = scratch / f"corpus-{speakers}", scratch / f"noise-{speakers}.wav"
    write_wav(sample, np.random.default_rng(0).integers(-8000, 8000, CLIP_SAMPLES, np.int16))
    for name in _clips(speakers)["ID"]:
        (corpus / name).parent.mkdir(parents=True, exist_ok=True)
        (corpus / name).hardlink_to(sample)
    done = run(*SAMEVOICE, "prepare", "folders", corpus, "--out", scratch / f"prepared-{speakers}")
    return done.seconds, done.peak_gb


def _analysis(name: str) -> Measure:
    def measure(scratch: Path, speakers: int) -> tuple[float, float]:
        rng, clips = np.random.default_rng(0), _clips(speakers)
        voices = rng.standard_normal((speakers, SIZE), np.float32).repeat(CLIPS_EACH, axis=0)
        vectors = voices + 1.4 * rng.standard_normal(voices.shape, np.float32)
        vectors[1::2] += 0.3 * rng.standard_normal(SIZE, np.float32)
        manifest, embeddings = scratch / "manifest.csv", scratch / "embeddings.npz"
        clips.with_columns(wav="ID").write_csv(manifest)
        np.savez(embeddings, ids=clips["ID"].to_list(), embeddings=vectors)
        inputs = "--manifest", manifest, "--embeddings", embeddings, "--pivot", "es"
        done = run(*SAMEVOICE, name, *inputs, "--out", scratch / f"{name}-{speakers}")
        return done.seconds, done.peak_gb

    return measure


def _drawing(scratch: Path, speakers: int) -> tuple[float, float]:
    _clips(speakers).write_parquet(scratch / "clips.parquet")
    figures = contend("drawing", clips=scratch / "clips.parquet")
    return figures["drawing"], figures["peak_gb"]

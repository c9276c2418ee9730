"""Time and memory at the size of real corpora, and at a tenth of it."""

import hashlib
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.inputs import wav_corpus
from benchmarks.measuring import SAMEVOICE, Row, run, start, wait_for_peak_gb
from samevoice.io.encoding import write_wav

VOXCELEB2_SPEAKERS = 5994
SPAN_SAMPLES = 1600
SPANS_PER_SPEAKER = 30
SPEAKERS_PER_FILE = 100
LANGUAGES = ("es", "ca", "gl", "eu", "pt")


def on_cpu(scratch: Path) -> Iterator[Row]:
    for rows in (110_000, 1_100_000):
        yield from _stages(scratch, rows)
    for rows in (300_000, 3_000_000):
        folder = _common_voice_tables(scratch, rows)
        places = "--data_folder", folder, "--output_folder", scratch / "plan"
        planned = run(*SAMEVOICE, "cltm", "iberian_mhubert", *places, "--dry_run")
        yield Row(f"Plan a study, {rows:,} rows", planned.seconds, note=f"{planned.peak_gb:.2f} GB")


def _large_manifest(scratch: Path, rows: int) -> Path:
    """Each speaker's rows cycle through short spans of noise that no other speaker has."""
    folder, number = scratch / "large", np.arange(rows)
    speakers, clips = np.divmod(number, rows // VOXCELEB2_SPEAKERS)
    files, places = np.divmod(speakers, SPEAKERS_PER_FILE)
    length = SPEAKERS_PER_FILE * SPANS_PER_SPEAKER * SPAN_SAMPLES
    for file in np.unique(files):
        if not (folder / f"{file}.wav").exists():
            noise = np.random.default_rng(file).integers(-8000, 8000, length, np.int16)
            write_wav(folder / f"{file}.wav", noise)
    starts = SPAN_SAMPLES * (places * SPANS_PER_SPEAKER + clips % SPANS_PER_SPEAKER)
    table = pl.DataFrame({"ID": number, "wav": files, "spk_id": speakers, "start": starts})
    table.with_columns(
        ID=pl.format("id{}/abcdefghijk/{}.m4a", "spk_id", "ID"),
        wav=pl.format("{}.wav", "wav"),
        stop=pl.col("start") + SPAN_SAMPLES,
    ).write_csv(folder / f"{rows}.csv")
    return folder / f"{rows}.csv"


def _stages(scratch: Path, rows: int) -> Iterator[Row]:
    corpus, out = wav_corpus(scratch), scratch / f"run-{rows}"
    command = [*SAMEVOICE, "train", "ecapa_c512", "--device", "cpu", "--output_folder", out]
    command += ["--corpus", "csv", "--data_folder", _large_manifest(scratch, rows)]
    command += ["--musan_folder", corpus / "musan", "--rir_folder", corpus / "rirs"]
    # The network is narrow, so that what is measured is the cost of the corpus's size.
    command += ["--channels", 32, "--mfa_channels", 32]
    command += ["--num_workers", 16, "--cohort_clips_per_speaker", 1]

    def stage(name: str, *flags: object) -> Row:
        done = run(*command, "--stage", name, "--stop_stage", name, *flags)
        return Row(f"Stage {name}, {rows:,} clips", done.seconds, note=f"{done.peak_gb:.2f} GB")

    yield stage("prepare")
    began, checkpoint = time.perf_counter(), out / "save" / "stage-1.ckpt"
    saving_at_once = "--stage", "train", "--ckpt_interval_minutes", 1e-6
    training = start(*command, *saving_at_once, stderr=subprocess.DEVNULL)
    while not checkpoint.exists():
        assert training.poll() is None
        time.sleep(0.05)
    seconds = time.perf_counter() - began
    time.sleep(5)
    training.send_signal(signal.SIGTERM)
    peak_gb = wait_for_peak_gb(training)
    note = f"{peak_gb:.2f} GB with `num_workers: 16`"
    yield Row(f"Start to first step, {rows:,} clips", seconds, target="60 s", note=note)

    checkpoint.unlink()
    command += ["--number_of_epochs", 0]
    stage("train")
    yield from (stage(name) for name in ("embed", "score", "report"))


def _common_voice_tables(scratch: Path, rows: int) -> Path:
    """A few accounts record a great deal and most very little, as in the real releases."""
    folder, rng = scratch / f"tables-{rows}", np.random.default_rng(0)
    for language in LANGUAGES:
        count = rows // len(LANGUAGES)
        names = (f"{language}{number}".encode() for number in range(count // 30))
        accounts = pl.Series([hashlib.sha512(name).hexdigest() for name in names])
        authors = (len(accounts) * rng.random(count) ** 4).astype(int)
        table = pl.DataFrame({"client_id": accounts.gather(authors)}).with_columns(
            path=pl.format("common_voice_{}_{}.mp3", pl.lit(language), pl.int_range(count)),
            sentence_id=pl.lit("0" * 64),
            sentence=pl.lit('"A sentence of the usual length, with a quote that never closes.'),
            gender=pl.lit("female_feminine"),
            locale=pl.lit(language),
        )
        (folder / language / "clips").mkdir(parents=True)
        table.write_csv(folder / language / "validated.tsv", separator="\t", quote_style="never")
    return folder

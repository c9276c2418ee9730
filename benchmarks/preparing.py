"""Decode a corpus of m4a files, once."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.inputs import compressed_corpus
from benchmarks.measuring import SAMEVOICE, Row, run


def on_cpu(scratch: Path) -> Iterator[Row]:
    for count in (100, 1500):
        folder = compressed_corpus(scratch, "m4a", count)
        with tempfile.TemporaryDirectory(dir=scratch) as out:
            ours = run(
                *SAMEVOICE, "prepare", "folders", folder, "--out", out, "--packed_folder", out
            )
            peer = _ffmpeg_each(folder, Path(out)) if shutil.which("ffmpeg") else None
        yield Row(
            f"`prepare`, {count:,} m4a files",
            ours.seconds,
            "one ffmpeg a file, on all cores",
            peer,
            target="5x",
        )


def _ffmpeg_each(folder: Path, out: Path) -> float:
    def convert(path: Path) -> None:
        options = ["-nostdin", "-v", "error", "-i", path, "-ac", "1", "-ar", "16000"]
        subprocess.run(["ffmpeg", *options, out / f"{path.stem}.wav"], check=True)

    began = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(convert, folder.rglob("*.m4a")))
    return time.perf_counter() - began

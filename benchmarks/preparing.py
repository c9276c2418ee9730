"""Decode a corpus of m4a files, once."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.inputs import compressed_corpus
from benchmarks.measuring import SAMEVOICE, Row, run, timed


def on_cpu(scratch: Path) -> Iterator[Row]:
    for count in (100, 1500):
        folder = compressed_corpus(scratch, "m4a", count)
        with tempfile.TemporaryDirectory(dir=scratch) as out:
            places = "--out", out, "--packed_folder", out
            ours = run(*SAMEVOICE, "prepare", "folders", folder, *places)
            peer = timed(_ffmpeg_each, folder, Path(out)) if shutil.which("ffmpeg") else None
        name = "one ffmpeg a file, on all cores"
        yield Row(f"`prepare`, {count:,} m4a files", ours.seconds, name, peer, target="5x")


def _ffmpeg_each(folder: Path, out: Path) -> None:
    def convert(path: Path) -> None:
        options = ["-nostdin", "-v", "error", "-i", path, "-ac", "1", "-ar", "16000"]
        subprocess.run(["ffmpeg", *options, out / f"{path.stem}.wav"], check=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(convert, folder.rglob("*.m4a")))

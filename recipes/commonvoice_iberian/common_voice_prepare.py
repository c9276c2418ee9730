#!/usr/bin/env python3
"""Check every clip of Common Voice, and write manifest.csv and rejected.csv.

    python common_voice_prepare.py COMMON_VOICE --out DIR

This is `samevoice prepare commonvoice`. train.py does not need it, and decodes
only the clips that the study draws.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from samevoice.cli import main
from samevoice.corpora.synthetic import SyntheticCorpus

LOCALES = ("es", "ca")


def write_sample(folder: Path) -> None:
    """Write two synthetic locales in that layout, unless `folder` exists."""
    if folder.exists():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    corpus = SyntheticCorpus(speakers=16, bilinguals=6, clips=4, seconds=1)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        speech = corpus.write(Path(scratch), LOCALES) / "speech"
        clips = pl.read_csv(speech / "manifest.csv").with_columns(
            client_id="spk_id", path=pl.col("wav").str.replace("/", "_")
        )
        sample = Path(scratch, "sample")
        for name in LOCALES:
            locale, rows = sample / name, clips.filter(language=name)
            (locale / "clips").mkdir(parents=True)
            for wav, path in rows.select("wav", "path").iter_rows():
                (speech / wav).rename(locale / "clips" / path)
            table = rows.select("client_id", "path", "gender")
            table.write_csv(locale / "validated.tsv", separator="\t")
        sample.rename(folder)


if __name__ == "__main__":
    main(["prepare", "commonvoice", *sys.argv[1:]])

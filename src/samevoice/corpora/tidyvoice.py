"""TidyVoice: `SPEAKER/LANGUAGE/clip.wav`, alone or below a folder for each set."""

from pathlib import Path

import polars as pl

from samevoice.corpora.corpus import Corpus
from samevoice.corpora.files import audio_tree, files_near_top
from samevoice.manifest import as_manifest


def read(folder: Path, _languages: object) -> Corpus:
    parts = pl.col("parts")
    part_name = parts.list.get(-4, null_on_oob=True).fill_null("")
    # The evaluation set unpacks as TidyVoiceX2_ASV.
    is_test = part_name.str.contains(r"(?i)(^|_)(dev|test|eval\w*)$|^tidyvoicex2")
    clips = audio_tree(folder, 3, "SPEAKER/LANGUAGE/clip").with_columns(
        ID=parts.list.tail(3).list.join("/"),
        spk_id=parts.list.get(-3),
        language=parts.list.get(-2),
        split=pl.when(is_test).then(pl.lit("test")),
    )
    named = [path for path in files_near_top(folder) if "trial" in path.name.lower()]
    # The evaluation set's lists are known only by their folder, which lies among the speakers'.
    filed = sorted(path for top in ("", "*/") for path in folder.glob(f"{top}[Tt]rials/[!.]*"))
    lists = {
        path.stem: path
        for path in (*named, *filed)
        if path.is_file() and path.suffix.lower() in ("", ".txt") and path.stem.lower() != "readme"
    }
    return Corpus(as_manifest(clips.drop("parts"), folder), lists)

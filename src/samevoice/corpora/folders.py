"""A folder for each speaker, with their recordings at any depth below it."""

from pathlib import Path

import polars as pl

from samevoice.corpora.corpus import Corpus
from samevoice.corpora.files import audio_tree, trial_lists_in
from samevoice.errors import UserError
from samevoice.manifest import as_manifest

SPLITS = ("train", "dev", "valid", "test")


def read(folder: Path, _languages: object) -> Corpus:
    files = audio_tree(folder, 2, "SPEAKER/clip")
    top = pl.col("parts").list.first()
    if files.select(top.str.to_lowercase().is_in(SPLITS).all()).item():
        files = audio_tree(folder, 3, "train/SPEAKER/clip")
        files = files.with_columns(split=top, spk_id=pl.col("parts").list.get(1))
    else:
        files = files.with_columns(spk_id=top)
    if files["spk_id"].n_unique() == 1 and files["parts"].list.len().min() != 2:
        raise UserError(
            f"All of {folder}'s audio is in '{files['spk_id'][0]}', which would be the only "
            "speaker. Give the folder that holds the speakers' folders."
        )
    return Corpus(as_manifest(files.drop("parts"), folder), trial_lists_in(folder))

"""One module for each corpus layout. Each returns a `Corpus`, and no reader opens any audio."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from samevoice.corpora import commonvoice, folders, kaldi, table, tidyvoice, voxceleb
from samevoice.corpora.corpus import Corpus
from samevoice.errors import UserError, some_of

READERS: dict[str, Callable[[Path], Corpus]] = {
    "voxceleb": voxceleb.read,
    "commonvoice": commonvoice.read,
    "tidyvoice": tidyvoice.read,
    "kaldi": kaldi.read,
    "folders": folders.read,
    "csv": table.read,
}


def read_corpus(kind: str, folder: Path, languages: Sequence[str] = ()) -> Corpus:
    """List a corpus. Given `languages`, list only these, and insist on each."""
    if not folder.exists() or not (folder.is_dir() or kind == "csv"):
        raise UserError(f"There is no folder {folder}. Check data_folder.")
    # A whole Common Voice release is too large to read for the sake of a few locales.
    corpus = commonvoice.read(folder, languages) if kind == "commonvoice" else READERS[kind](folder)
    if not languages:
        return corpus
    present = set(corpus.clips["language"].drop_nulls().unique())
    if missing := [language for language in languages if language not in present]:
        found = some_of(sorted(present), 20) or "no language labels"
        raise UserError(f"{folder} has no clips in {', '.join(missing)}. It has {found}.")
    return replace(corpus, clips=corpus.clips.filter(pl.col("language").is_in(languages)))

"""One module for each corpus layout. Each returns a `Corpus`, and no reader opens any audio."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import polars as pl

from samevoice.config.layouts import LAYOUTS, corpus_root
from samevoice.corpora.corpus import Corpus
from samevoice.errors import UserError, some_of


def read_corpus(layout: str, folder: Path, languages: Sequence[str] = ()) -> Corpus:
    """List a corpus. Given `languages`, list only these, and insist on each."""
    root = corpus_root(folder) if layout == "folders" else folder
    if not root.exists():
        raise UserError(f"There is no folder {root}. Check data_folder.")
    return in_languages(resolve_name(LAYOUTS[layout])(folder, languages), languages, folder)


def in_languages(corpus: Corpus, languages: Sequence[str], folder: Path) -> Corpus:
    if not languages:
        return corpus
    present = set(corpus.clips["language"].drop_nulls().unique())
    if missing := [language for language in languages if language not in present]:
        found = some_of(sorted(present), 20) or "no language labels"
        raise UserError(f"{folder} has no clips in {', '.join(missing)}. It has {found}.")
    return replace(corpus, clips=corpus.clips.filter(pl.col("language").is_in(languages)))

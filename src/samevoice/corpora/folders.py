"""A folder for each speaker, with their recordings at any depth below it; or a pattern."""

import logging
import re
from pathlib import Path

import polars as pl

from samevoice.config.layouts import corpus_root
from samevoice.corpora.corpus import Corpus
from samevoice.corpora.files import audio_tree, trial_lists_in
from samevoice.corpora.levels import split_named_in, with_speakers
from samevoice.errors import UserError
from samevoice.manifest import as_manifest

logger = logging.getLogger(__name__)

PLACEHOLDERS = {"{speaker}": "spk_id", "{language}": "language", "{gender}": "gender"}
MARK = re.compile(r"(\{[^{}/]*\}|\*+)")


def read(place: Path, _languages: object) -> Corpus:
    folder = corpus_root(place)
    if folder == place:
        files = with_speakers(folder, audio_tree(folder, 1, ""))
    else:
        expression = _as_expression(place, place.relative_to(folder).as_posix())
        files = _matching(place, audio_tree(folder, 1, ""), expression)
    return Corpus(as_manifest(files.drop("parts"), folder), trial_lists_in(folder))


def _as_expression(place: Path, pattern: str) -> str:
    """A regular expression for the start of a path, with a group for each placeholder."""
    named = [mark for mark in MARK.findall(pattern) if mark != "*"]
    if "{speaker}" not in named or len(set(named) & set(PLACEHOLDERS)) < len(named):
        raise UserError(
            f"{place} is no folder. As a pattern it needs {{speaker}} once, and may have "
            "{language}, {gender} and any number of * for other names."
        )
    groups = {mark: f"(?<{column}>[^/]+?)" for mark, column in PLACEHOLDERS.items()}
    groups["*"] = "[^/]*?"
    pieces = MARK.split(pattern)
    expression = "".join(groups.get(piece) or pl.escape_regex(piece) for piece in pieces)
    # A placeholder that ends the pattern is a folder's name, and never a file's.
    return f"^{expression}" + ("/" if pattern.endswith("}") else "(?:/|$)")


def _matching(place: Path, files: pl.DataFrame, expression: str) -> pl.DataFrame:
    labelled = files.with_columns(pl.col("ID").str.extract_groups(expression).struct.unnest())
    clips, others = labelled.drop_nulls("spk_id"), labelled.filter(pl.col("spk_id").is_null())
    if clips.is_empty():
        raise UserError(f"No audio matches {place}. Its paths look like {others['wav'][0]}.")
    if not others.is_empty():
        message = "Leaving out %d files that do not match %s, such as %s."
        logger.warning(message, len(others), place, others["ID"][0])
    level = place.relative_to(corpus_root(place)).as_posix().partition("{speaker}")[0].count("/")
    return clips.with_columns(split=split_named_in(pl.col("parts").list.head(level).list.join("/")))

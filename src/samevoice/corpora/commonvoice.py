"""Common Voice: locale folders, each with `validated.tsv` and `clips/`, of any release."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from samevoice.corpora.corpus import Corpus
from samevoice.errors import UserError, some_of
from samevoice.io.tables import parse_numbers, read_table, refuse_empty
from samevoice.manifest import as_manifest, under

TABLE = "validated.tsv"


def read(folder: Path, languages: Sequence[str]) -> Corpus:
    """Only the locales in `languages`, if any are given: a whole release is slow to read."""
    levels = (sorted(folder.resolve().glob("*/" * depth + TABLE)) for depth in range(4))
    locales = [table.parent for table in next(filter(None, levels), [])]
    if not locales:
        raise UserError(f"There is no {TABLE} in or below {folder}. Give a Common Voice folder.")
    names = [locale.name for locale in locales]
    if missing := [language for language in languages if language not in names]:
        found = some_of(names, 20)
        raise UserError(f"{folder} has no locale {', '.join(missing)}. It has {found}.")
    clips = pl.concat(
        (_read_locale(locale) for locale in locales if locale.name in (languages or names)),
        how="diagonal",
    )
    return Corpus(as_manifest(clips.filter(pl.col("ID").is_first_distinct()), folder))


def _read_locale(folder: Path) -> pl.DataFrame:
    path = folder / TABLE
    # Sentences hold quotes that never close, so a quote must mean nothing.
    rows = read_table(path, ("client_id", "path"), ("gender",), quoted=False)
    rows = rows.with_columns(pl.col("client_id", "path").str.strip_chars('"'))
    refuse_empty(path, rows, "client_id", "path")
    # The first releases name clips without their extension.
    name = pl.col("path").str.replace(r"^([^.]+)$", "${1}.mp3")
    accounts = rows["client_id"].unique()
    speakers = [pseudonym(account) for account in accounts]
    rows = _with_durations(rows, folder / "clip_durations.tsv").with_columns(
        ID=pl.lit(f"{folder.name}/") + name,
        wav=under(folder / "clips", name),
        spk_id=pl.col("client_id").replace_strict(accounts, speakers, return_dtype=pl.String),
        language=pl.lit(folder.name),
    )
    return rows.drop("client_id", "path")


def _with_durations(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    if not path.exists():
        return rows
    table = read_table(path, ("clip", "duration[ms]"), quoted=False)
    table = parse_numbers(path, table, "duration[ms]")
    durations = table.select(path="clip", duration=pl.col("duration[ms]") / 1000).unique("path")
    return rows.join(durations, "path", "left", maintain_order="left")


def pseudonym(client_id: str) -> str:
    """The same in every locale, and keeps `client_id` out of every file that we write."""
    return "cv" + hashlib.sha256(client_id.encode()).hexdigest()[:14]

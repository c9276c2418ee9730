"""Common Voice: the locale folders of any release, of scripted or of spontaneous speech."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from samevoice.corpora.corpus import Corpus
from samevoice.errors import UserError, some_of
from samevoice.io.tables import parse_numbers, read_table, refuse_empty
from samevoice.manifest import as_manifest, under

SCRIPTED, SPONTANEOUS = "validated.tsv", "ss-corpus-"


def read(folder: Path, languages: Sequence[str]) -> Corpus:
    """Only the locales in `languages`, if any are given: a whole release is slow to read.

    Without `languages`, clips have their sentence as `text`. A study gives them, and has no use
    for millions of sentences.
    """
    # The two kinds are never mixed: nothing says that an account has one client_id in both.
    tables = _find_tables(folder, SCRIPTED) or _find_tables(folder, f"{SPONTANEOUS}*.tsv")
    if not tables:
        raise UserError(
            f"There is no {SCRIPTED} or {SPONTANEOUS}LOCALE.tsv in or below {folder}. "
            "Give a Common Voice folder."
        )
    names = [_locale_of(table) for table in tables]
    if missing := [language for language in languages if language not in names]:
        found = some_of(names, 20)
        raise UserError(f"{folder} has no locale {', '.join(missing)}. It has {found}.")
    chosen = [table for table in tables if _locale_of(table) in (languages or names)]
    clips = pl.concat((_read_locale(table, not languages) for table in chosen), how="diagonal")
    return Corpus(as_manifest(clips.filter(pl.col("ID").is_first_distinct()), folder))


def _find_tables(folder: Path, name: str) -> list[Path]:
    """Those nearest to the top. A locale's own folders are not searched: they hold its clips."""
    level = [folder.resolve()]
    for _ in range(4):
        if tables := sorted(table for inner in level for table in inner.glob(name)):
            return tables
        below = (path for inner in level for path in inner.glob("*/"))
        level = [path for path in below if path.name not in ("clips", "audios")]
    return []


def _locale_of(table: Path) -> str:
    return table.parent.name if table.name == SCRIPTED else table.stem.removeprefix(SPONTANEOUS)


def _read_locale(path: Path, with_text: bool) -> pl.DataFrame:
    folder, locale = path.parent, _locale_of(path)
    optional = ("gender", "duration_ms", *(["text"] if with_text else []))
    aliases = {"audio_file": "path"} | ({"sentence": "text"} if with_text else {})
    # Sentences hold quotes that never close, so a quote must mean nothing.
    rows = read_table(path, ("client_id", "path"), optional, aliases=aliases, quoted=False)
    rows = rows.with_columns(pl.col("client_id", "path").str.strip_chars('"'))
    refuse_empty(path, rows, "client_id", "path")
    if "text" in rows.columns:
        # SpeechBrain would take a dollar sign in a manifest for the start of a variable.
        rows = rows.with_columns(pl.col("text").str.replace_all("$", "\uff04", literal=True))
    if "duration_ms" in rows.columns:
        rows = parse_numbers(path, rows, "duration_ms").rename({"duration_ms": "duration"})
        rows = rows.with_columns(pl.col("duration") / 1000)
    else:
        rows = _with_durations(rows, folder / "clip_durations.tsv")
    # The first releases name clips without their extension.
    name = pl.col("path").str.replace(r"^([^.]+)$", "${1}.mp3")
    accounts = rows["client_id"].unique()
    speakers = [pseudonym(account) for account in accounts]
    rows = rows.with_columns(
        ID=pl.lit(f"{locale}/") + name,
        wav=under(folder / ("clips" if path.name == SCRIPTED else "audios"), name),
        spk_id=pl.col("client_id").replace_strict(accounts, speakers, return_dtype=pl.String),
        language=pl.lit(locale),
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

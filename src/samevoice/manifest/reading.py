"""Read a list of clips in any format. Each format gives rows of text, which mean the same."""

import re
from pathlib import Path

import polars as pl

from samevoice.errors import UserError
from samevoice.io.audio import SAMPLE_RATE, is_audio
from samevoice.io.tables import read_table, refuse_empty, refuse_rows, text_blocks
from samevoice.manifest.headings import MEANINGS, copies, named, refuse_unread
from samevoice.manifest.json_lists import read_json_list
from samevoice.manifest.kaldi import read_scp
from samevoice.manifest.paths import located
from samevoice.manifest.schema import as_manifest
from samevoice.manifest.sides import with_channel
from samevoice.manifest.spans import with_span, with_vad

JSON, JSON_START = (".json", ".jsonl", ".ndjson"), r'\s*(\[\s*)?\{\s*"'
SUFFIXES = (*JSON, ".csv", ".tsv", ".scp", ".list", ".lst", ".txt", ".gz")


def is_listing(path: Path) -> bool:
    """Whether a path is a list of clips, for `read_manifest`, rather than audio."""
    return path.suffix.lower() in SUFFIXES and not is_audio(path)


def read_manifest(path: Path, required: tuple[str, ...] = ("wav", "spk_id")) -> pl.DataFrame:
    """Read a table of clips, or a list of SpeechBrain, NeMo, lhotse, WeSpeaker or Kaldi."""
    if path.name.lower().endswith((".scp", ".scp.gz")):
        path, rows = read_scp(path, needs_speakers="spk_id" in required)
    elif path.suffix.lower() in JSON or re.match(JSON_START, next(text_blocks(path), "")):
        path, rows = read_json_list(path, needs_speakers="spk_id" in required)
    else:
        rows = read_table(path, required, name_all=named)
    if rows.is_empty():
        raise UserError(f"{path} lists no clips.")
    if missing := [name for name in required if name not in rows.columns]:
        raise UserError(f"{path} gives no {' or '.join(missing)}. Add it to each clip.")
    return as_manifest(_as_clips(path, rows, required), path)


def _as_clips(path: Path, rows: pl.DataFrame, required: tuple[str, ...]) -> pl.DataFrame:
    """The one place where a row becomes a file, a channel and a span."""
    has_ids = "ID" in rows.columns
    if not has_ids:
        if "wav" not in rows.columns:
            raise UserError(f"{path} needs a column named ID or wav.")
        rows = rows.with_columns(ID="wav")
    refuse_empty(path, rows, *required, "ID")
    if "wav" in rows.columns:
        rows = rows.with_columns(located(path, rows["wav"], must_exist="wav" in required))
    rows = with_span(path, rows)
    if "vad" in rows.columns:
        rows = with_vad(path, rows)
    if "channel" in rows.columns:
        rows = with_channel(path, rows)
    _refuse_respelt(path, rows)

    understood = {*rows.columns, "span"} if "start" in rows.columns else {*rows.columns}
    others = [name for name in rows.columns if name not in (*MEANINGS, "start", "stop")]
    filled = [name for name in others if rows[name].count()]
    refuse_unread(path, filled, understood - set(others))
    rows = rows.with_columns(**copies(rows.columns))
    return rows if has_ids else _told_apart(rows)


def _refuse_respelt(path: Path, rows: pl.DataFrame) -> None:
    """Two spellings would make two speakers of one. Ids that differ in case may be two people."""
    alike = {
        "spk_id": pl.col("spk_id").str.normalize("NFC"),
        "language": pl.col("language").str.normalize("NFKC").str.to_lowercase(),
    }
    for name in alike.keys() & rows.columns:
        spellings = rows.unique(name, keep="first", maintain_order=True)
        problem = f"an earlier row has other capitals or accent marks in this {name}"
        refuse_rows(path, spellings, ~alike[name].is_first_distinct(), problem, name)


def _told_apart(rows: pl.DataFrame) -> pl.DataFrame:
    """Clips without ids that share a file go by `talk.wav@3.0-6.5`, then `@B` for a channel."""
    parts = [pl.col("ID")]
    if "start" in rows.columns:
        seconds = [(pl.col(name) / SAMPLE_RATE).round(3) for name in ("start", "stop")]
        parts.append(pl.format("{}-{}", seconds[0], seconds[1].cast(pl.String).fill_null("")))
    if "channel" in rows.columns:
        parts.append(pl.col("channel"))
    longer = pl.concat_str(parts, separator="@", ignore_nulls=True)
    return rows.with_columns(ID=pl.when(pl.col("ID").is_duplicated()).then(longer).otherwise("ID"))

"""Kaldi's `wav.scp`, with the segments and labels that lie beside it."""

from pathlib import Path

import polars as pl

from samevoice.errors import UserError
from samevoice.io.lists import numbered_lines, read_list
from samevoice.io.tables import LINE, as_number, read_text, refuse_rows
from samevoice.manifest.paths import headers_of, located
from samevoice.manifest.sides import lettered

# Each file's key and value. Of two files with one value, the first serves.
LABEL_FILES = {
    "utt2spk": ("ID", "spk_id"),
    "spk2gender": ("spk_id", "gender"),
    "utt2gender": ("ID", "gender"),
    "utt2lang": ("ID", "language"),
    "utt2session": ("ID", "session"),
}
KEY_AND_REST = r"^(?<ID>\S+)\s+(?<rest>.*)$"
# The recipes for NIST's corpora take one side of a call so. It is read, and never run.
SPH2PIPE = r"^\S*sph2pipe(?: +(?:-f +(?:wav|rif)|-p|-c +[12]))* +([^\s|;&-][^\s|;&]*) *\|$"


def read_scp(path: Path, needs_speakers: bool) -> tuple[Path, pl.DataFrame]:
    """The file that the rows come from, and the rows as text."""
    rows, folder = _read_recordings(path), path.parent
    if path.name == "wav.scp":
        rows = _with_sides(folder / "reco2file_and_channel", rows)
        if (folder / "segments").exists():
            path = folder / "segments"
            rows = _read_segments(path, rows)
        rows = rows.with_columns(pl.col("channel").fill_null(pl.col("side"))).drop("side")
    if needs_speakers and not (folder / "utt2spk").exists():
        raise UserError(f"There is no file {folder / 'utt2spk'}, which names each clip's speaker.")
    for name, (key, value) in LABEL_FILES.items():
        if (folder / name).exists() and key in rows.columns and value not in rows.columns:
            labels = _read_map(folder / name, key, value)
            rows = rows.join(labels, key, "left", maintain_order="left")
    if needs_speakers:
        refuse_rows(path, rows, pl.col("spk_id").is_null(), "utt2spk has no speaker for", "ID")
    if (folder / "text").is_file():
        rows = rows.join(_read_transcripts(folder / "text"), "ID", "left", maintain_order="left")
    return path, rows


def _read_recordings(path: Path) -> pl.DataFrame:
    fields = pl.col("text").str.extract_groups(KEY_AND_REST).struct.unnest()
    rows = numbered_lines(read_text(path)).with_columns(fields)
    if rows.is_empty():
        raise UserError(f"{path} is empty.")
    rest = pl.col("rest")
    side = rest.str.extract(r" -c +([12]) ").replace(lettered(1))
    rows = rows.with_columns(
        wav=rest.str.extract(SPH2PIPE).fill_null(rest.str.strip_chars('"')),
        channel=pl.when(rest.str.contains(SPH2PIPE)).then(side),
    )
    wav = pl.col("wav")
    refuse_rows(path, rows, wav.is_null(), "expected 'id path'", "text")
    problem = "samevoice never runs a piped command; give the audio file's path (m4a is fine)"
    refuse_rows(path, rows, wav.str.contains(r"^\||\|$"), problem, "text")
    problem = "this is a place in an archive; give the audio file's path"
    refuse_rows(path, rows, wav.str.contains(r"\.ark:\d+"), problem, "text")
    refuse_rows(path, rows, ~pl.col("ID").is_first_distinct(), "a second line for", "ID")
    return rows.select("ID", LINE, "channel", located(path, rows["wav"], must_exist=False))


def _with_sides(path: Path, recordings: pl.DataFrame) -> pl.DataFrame:
    """The side names the call's channel even where `wav.scp` gives a file of that side alone."""
    if not path.exists():
        return recordings.with_columns(side=pl.lit(None, pl.String))
    sides = pl.concat(read_list(path, (3,), "'recording file side'"))
    first = 0 if (sides["2"] == "0").any() else 1
    sides = sides.select(ID="0", side=pl.col("2").replace(lettered(first))).unique("ID")
    rows = recordings.join(sides, "ID", "left", maintain_order="left")
    return rows.with_columns(side=pl.when(headers_of(rows["wav"])["channels"] != 1).then("side"))


def _read_segments(path: Path, recordings: pl.DataFrame) -> pl.DataFrame:
    rows = pl.concat(read_list(path, (4, 5), "'id recording start end', and perhaps a channel"))
    own = pl.col("4").replace(lettered(0)) if "4" in rows.columns else pl.lit(None, pl.String)
    end = pl.when(as_number("3").ne_missing(-1)).then("3")  # Kaldi's mark for "to the end".
    rows = rows.select(LINE, ID="0", recording="1", start="2", end=end, own=own)
    files = recordings.select("wav", "channel", "side", recording="ID")
    rows = rows.join(files, "recording", "left", maintain_order="left")
    refuse_rows(path, rows, pl.col("wav").is_null(), "wav.scp has no recording", "recording")
    return rows.with_columns(channel=pl.coalesce("channel", "own")).drop("recording", "own")


def _read_map(path: Path, key: str, value: str) -> pl.DataFrame:
    rows = pl.concat(read_list(path, (2,), f"'{key} {value}'")).rename({"0": key, "1": value})
    rows = rows.unique([key, value], keep="first", maintain_order=True)
    refuse_rows(path, rows, ~pl.col(key).is_first_distinct(), f"a second {value} for", key)
    return rows.drop(LINE)


def _read_transcripts(path: Path) -> pl.DataFrame:
    # Older corpora keep these in other encodings, which is no reason to refuse their audio.
    lines = pl.Series(path.read_text("utf-8-sig", errors="replace").split("\n")).str.strip_chars()
    fields = lines.str.extract_groups(KEY_AND_REST).struct.unnest()
    return fields.rename({"rest": "text"}).unique("ID", keep="first")

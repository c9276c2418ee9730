"""Kaldi data folders: one with a `wav.scp`, or several side by side such as `train` and `test`."""

import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from samevoice.corpora.corpus import Corpus
from samevoice.corpora.files import trial_lists_in
from samevoice.errors import UserError
from samevoice.io.audio import SAMPLE_RATE
from samevoice.io.lists import numbered_lines, read_list
from samevoice.io.tables import LINE, parse_numbers, read_text, refuse_rows
from samevoice.manifest import as_manifest, under


def read(folder: Path, _languages: object) -> Corpus:
    parts = [folder]
    if not (folder / "wav.scp").exists():
        # WeSpeaker keeps noises and room responses beside the speech, with no speakers.
        listings = sorted(folder.glob("[!.]*/wav.scp"))
        parts = [path.parent for path in listings if path.parent.name not in ("musan", "rirs")]
    if not parts:
        raise UserError(f"There is no wav.scp in {folder} or in the folders directly below it.")
    found = {part: lists for part in (folder, *parts) if (lists := trial_lists_in(part))}
    lists = {
        name if len(found) == 1 else f"{part.name}-{name}": path
        for part, own in found.items()
        for name, path in own.items()
    }
    splits = _splits(parts, found)
    clips = pl.concat(
        (_read_part(part).with_columns(split=pl.lit(splits[part], pl.String)) for part in parts),
        how="diagonal",
    )
    # Kaldi recipes keep subsets of a folder beside it. A clip that is also tested on stays a test.
    clips = clips.sort(pl.col("split") == "train", maintain_order=True)
    clips = clips.unique(["ID", "wav", "spk_id"], keep="first", maintain_order=True)
    return Corpus(as_manifest(clips, folder), lists)


def _splits(parts: list[Path], with_trials: Iterable[Path]) -> dict[Path, str | None]:
    if len(parts) == 1:
        return {parts[0]: None}
    has_train = any("train" in part.name.lower() for part in parts)
    splits: dict[Path, str | None] = {}
    for part in parts:
        if "train" in part.name.lower():
            splits[part] = "train"
        elif part in with_trials or re.search("test|eval|enrol", part.name.lower()):
            splits[part] = "test"
        else:
            splits[part] = "unused" if has_train else "train"
    return splits


def _read_part(folder: Path) -> pl.DataFrame:
    clips, listing = _read_wav_scp(folder), folder / "wav.scp"
    if (folder / "segments").exists():
        listing = folder / "segments"
        clips = _read_segments(listing, clips)
    speakers = _read_map(folder / "utt2spk", "ID", "spk_id")
    clips = clips.join(speakers, "ID", "left", maintain_order="left")
    refuse_rows(listing, clips, pl.col("spk_id").is_null(), "utt2spk has no speaker for", "ID")
    for name, key, value in (("spk2gender", "spk_id", "gender"), ("utt2lang", "ID", "language")):
        if (folder / name).exists():
            values = _read_map(folder / name, key, value)
            clips = clips.join(values, key, "left", maintain_order="left")
    return clips.drop(LINE)


def _read_map(path: Path, key: str, value: str) -> pl.DataFrame:
    rows = pl.concat(read_list(path, (2,), f"'{key} {value}'")).rename({"0": key, "1": value})
    rows = rows.unique([key, value], keep="first", maintain_order=True)
    refuse_rows(path, rows, ~pl.col(key).is_first_distinct(), f"a second {value} for", key)
    return rows.drop(LINE)


def _read_wav_scp(folder: Path) -> pl.DataFrame:
    path = folder / "wav.scp"
    fields = pl.col("text").str.extract_groups(r'^(?<ID>\S+)\s+"?(?<wav>.*?)"?$').struct.unnest()
    rows = numbered_lines(read_text(path)).with_columns(fields)
    if rows.is_empty():
        raise UserError(f"{path} is empty.")
    refuse_rows(path, rows, pl.col("wav").is_null(), "expected 'id path'", "text")
    problem = "samevoice never runs a piped command; give the audio file's path (m4a is fine)"
    refuse_rows(path, rows, pl.col("wav").str.contains(r"^\||\|$"), problem, "text")
    refuse_rows(path, rows, ~pl.col("ID").is_first_distinct(), "a second line for", "ID")

    # Kaldi's paths start at the recipe's folder, which is usually one or two levels up.
    some = rows["wav"].gather_every(max(1, len(rows) // 20))
    bases = (folder, *folder.resolve().parents[:2], Path())
    base = max(bases, key=lambda base: sum((base / wav).exists() for wav in some))
    return rows.select("ID", LINE, wav=under(base, pl.col("wav")))


def _read_segments(path: Path, recordings: pl.DataFrame) -> pl.DataFrame:
    rows = pl.concat(read_list(path, (4,), "'id recording start end'"))
    rows = rows.rename({"0": "ID", "1": "recording", "2": "start", "3": "stop"})
    rows = parse_numbers(path, rows, "start", "stop")
    rows = rows.with_columns(pl.col("stop").replace(-1, None))  # Kaldi's mark for "to the end".
    is_backwards = (pl.col("start") < 0) | (pl.col("stop") <= pl.col("start"))
    refuse_rows(path, rows, is_backwards, "the segment ends before it starts", "ID")
    files = recordings.select("wav", recording="ID")
    rows = rows.join(files, "recording", "left", maintain_order="left")
    refuse_rows(path, rows, pl.col("wav").is_null(), "wav.scp has no recording", "recording")
    return rows.drop("recording").with_columns((pl.col("start", "stop") * SAMPLE_RATE).round())

"""Lists in JSON: SpeechBrain's object by id, and the lines of NeMo, WeSpeaker and lhotse."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from samevoice.errors import UserError
from samevoice.io.audio import SAMPLE_RATE
from samevoice.io.tables import IS_ENTRY, LINE, read_text
from samevoice.manifest import lhotse
from samevoice.manifest.headings import named
from samevoice.manifest.sides import lettered

Entry = dict[str, Any]

NOT_SPACE = re.compile(r"\S")
# What the toolkits call things, where an entry lacks the usual name.
OWN_NAMES = {"key": "ID", "uniq_id": "ID", "utt": "ID", "label": "spk_id", "length": "duration"}
# NeMo's labels for a speaker who is not known.
NOBODY = ("infer", "UNK")


def read_json_list(path: Path, needs_speakers: bool) -> tuple[Path, pl.DataFrame]:
    """The file that the rows come from, and the rows as text."""
    entries, is_document = _entries(path)
    recordings: dict[str, Entry] = {}
    if entries and (pair := lhotse.pair_of(path, entries[0][1], needs_speakers)):
        path, beside = pair
        recordings = {entry.get("id", ""): entry for _, entry in _entries(beside)[0]}
        entries, is_document = _entries(path)

    rows: list[Entry] = []
    numbers = []
    for number, entry in entries:
        place = f"{path}, {'entry' if is_document else 'line'} {number}"
        try:
            is_lhotse = lhotse.recognises(entry)
            clips = lhotse.clips_of(entry, recordings) if is_lhotse else [_flat(entry)]
            rows += map(_as_row, clips)
        except UserError as error:
            raise UserError(f"{place}: {error}") from None
        except (
            KeyError,
            IndexError,
            TypeError,
            ValueError,
            AttributeError,
            OverflowError,
        ) as error:
            raise UserError(
                f"{place}: a field is missing or of the wrong kind ({error})."
            ) from None
        numbers += [number] * len(clips)
    names = dict.fromkeys(name for row in rows for name in row)
    table = pl.DataFrame(
        {name: [row.get(name) for row in rows] for name in names}, dict.fromkeys(names, pl.String)
    )
    table = lhotse.with_unique_ids(table.with_columns(pl.Series(LINE, numbers)))
    return path, table.with_columns(pl.lit(True).alias(IS_ENTRY)) if is_document else table


def _entries(path: Path) -> tuple[list[tuple[int, Entry]], bool]:
    """Each entry with its line or, in a file that is one document, with its number."""
    values = list(_values(path))
    only = values[0][1] if len(values) == 1 else None
    if isinstance(only, list):
        return list(enumerate(only, 1)), True
    if isinstance(only, dict) and all(isinstance(entry, dict) for entry in only.values()):
        without_id = (
            {k: v for k, v in entry.items() if k.lower() != "id"} for entry in only.values()
        )
        by_id = ({"ID": key} | entry for key, entry in zip(only, without_id, strict=True))
        return list(enumerate(by_id, 1)), True
    return values, False


def _values(path: Path) -> Iterator[tuple[int, Any]]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> Entry:
        if len(entry := dict(pairs)) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise UserError(f"{path}: the key '{key}' stands twice in one object. Rename one.")
        return entry

    decoder = json.JSONDecoder(object_pairs_hook=without_repeats)
    text = read_text(path)
    line, counted, end = 1, 0, 0
    while word := NOT_SPACE.search(text, end):
        line += text.count("\n", counted, word.start())
        counted = word.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is not valid JSON: {error}.") from None
        yield line, value


def _flat(entry: Entry) -> Entry:
    """An entry with what it nests, or leaves to its toolkit's habits, spelt out."""
    entry = dict(entry)
    for key, audio in list(entry.items()):
        if isinstance(audio, dict) and ("file" in audio or "files" in audio):
            del entry[key]
            entry |= _speechbrain_audio(audio, entry)
    if "audio_filepath" in entry and not {"start", "end"} & set(entry):
        # NeMo reads `duration` seconds from `offset`, and takes a duration of 0 for the rest.
        if entry.get("duration") == 0:
            entry["duration"] = None
        if entry.get("offset") is None and entry.get("duration") is not None:
            entry["offset"] = 0
        entry.setdefault("duration", None)
        if entry.get("label") in NOBODY:
            del entry["label"]
        if isinstance(selector := entry.get("channel_selector"), int):
            entry["channel_selector"] = lettered(0)[str(selector)]
    if isinstance(entry.get("vad"), list):  # WeSpeaker joins these stretches, given in seconds.
        samples = ([round(float(time) * SAMPLE_RATE) for time in pair] for pair in entry["vad"])
        entry["vad"] = " ".join(f"{start}-{stop}" for start, stop in samples)
        if not entry["vad"]:
            raise UserError("vad lists no speech. Leave the clip out.")
    return entry


def _speechbrain_audio(audio: Entry, others: Entry) -> Entry:
    """SpeechBrain counts at the file's rate, and reads to the end if `stop` is `start`."""
    if "wav" in _names(tuple(others)):
        raise UserError("it names several recordings. Keep one, under the key wav.")
    if unread := set(audio) - {"file", "files", "start", "stop", "channel"}:
        raise UserError(f"'{min(unread)}' is not understood. Give only file, start and stop.")
    start = audio.get("start", 0)
    stop = audio.get("stop", start)
    span = {"start_sample": start or None, "stop_sample": None if stop == start else stop}
    channel = {"channel": audio["channel"]} if "channel" in audio else {}
    return {"wav": audio.get("file") or audio["files"], **span, **channel}


def _as_row(clip: Entry) -> dict[str, str | None]:
    row = dict(zip(_names(tuple(clip)), clip.values(), strict=True))
    if isinstance(files := row.get("wav"), list):
        if len(files) != 1:
            raise UserError(f"it names {len(files)} files for one clip. Give each its own entry.")
        row["wav"] = files[0]
    return {name: _as_text(value) for name, value in row.items()}


@cache
def _names(keys: tuple[str, ...]) -> list[str]:
    names = named(list(keys))
    for key, name in OWN_NAMES.items():
        if key in names and name not in names:
            names[names.index(key)] = name
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"several keys stand for '{repeated[0]}'. Keep one.")
    return names


def _as_text(value: Any) -> str | None:
    if value is None or value != value:  # pandas writes NaN for a gap.
        return None
    text = value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text.encode()  # JSON can spell half a character.
    return text or None

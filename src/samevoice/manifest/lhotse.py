"""lhotse's cuts, recordings and supervisions, as one flat entry for each clip."""

from pathlib import Path
from typing import Any

import polars as pl

from samevoice.errors import UserError
from samevoice.io.channels import LETTERS

Entry = dict[str, Any]

LABELS = ("speaker", "language", "gender", "text")
# These change neither the voice nor its times.
HARMLESS_TRANSFORMS = ("Resample", "Volume")
SAVE_AUDIO = "Write the audio out with lhotse's CutSet.save_audios, and give the cuts it returns."
CUT = "_cut"


def recognises(entry: Entry) -> bool:
    is_cut = str(entry.get("type")).endswith("Cut") or "supervisions" in entry
    return is_cut or "sources" in entry or _is_supervision(entry)


def _is_supervision(entry: Entry) -> bool:
    has_audio = any("audio" in key or key in ("wav", "path", "file") for key in entry)
    return {"recording_id", "start", "duration"} <= set(entry) and not has_audio


def pair_of(path: Path, first: Any, needs_speakers: bool) -> tuple[Path, Path] | None:
    """The supervisions and the recordings, if `path` is one and the other is needed."""
    if not isinstance(first, dict):
        return None
    if _is_supervision(first):
        recordings = path.with_name(path.name.replace("supervisions", "recordings"))
        if recordings == path or not recordings.is_file():
            raise UserError(
                f"{path} holds supervisions, which name no files. Give lhotse's cuts, or keep the "
                "recordings beside it, with `recordings` for `supervisions` in the file's name."
            )
        return path, recordings
    supervisions = path.with_name(path.name.replace("recordings", "supervisions"))
    has_pair = "sources" in first and supervisions != path and supervisions.is_file()
    return (supervisions, path) if has_pair and needs_speakers else None


def clips_of(entry: Entry, recordings: dict[str, Entry]) -> list[Entry]:
    if "sources" in entry:
        return [{"ID": entry["id"], "duration": entry.get("duration"), **_audio(entry, None)}]
    if "recording_id" in entry and "supervisions" not in entry:
        if entry["recording_id"] not in recordings:
            raise UserError(f"there is no recording '{entry['recording_id']}'.")
        audio = _audio(recordings[entry["recording_id"]], entry.get("channel", 0))
        return [_labels(entry) | audio | {"offset": entry["start"], "duration": entry["duration"]}]
    if "recording" not in entry:
        raise UserError(f"this {entry.get('type', 'cut')} is no stretch of one file. {SAVE_AUDIO}")
    turns = entry.get("supervisions") or [{"start": 0, "duration": entry["duration"]}]
    return [_turn(entry, turn, is_alone=len(turns) == 1) for turn in turns]


def _turn(cut: Entry, turn: Entry, is_alone: bool) -> Entry:
    """A supervision's times count from its cut's start, and may reach beyond the cut."""
    start = max(turn["start"], 0)
    end = min(turn["start"] + turn["duration"], cut["duration"])
    channels = _as_set(cut["channel"])
    channels = (channels & _as_set(turn.get("channel", []))) or channels
    clip = _labels(turn, cut) | _audio(cut["recording"], sorted(channels))
    clip |= {"ID": cut["id"]} if is_alone else {CUT: cut["id"]}
    return clip | {"offset": cut["start"] + start, "duration": end - start}


def _labels(turn: Entry, cut: Entry | None = None) -> Entry:
    custom = ((cut or {}).get("custom") or {}) | (turn.get("custom") or {})
    session = custom.get("session", custom.get("session_id"))
    labels = {name: turn.get(name, custom.get(name)) for name in LABELS} | {"session": session}
    stated = {name: value for name, value in labels.items() if value is not None}
    return {"ID": turn.get("id"), **stated}


def _as_set(channels: int | list[int]) -> set[int]:
    return set(channels) if isinstance(channels, list) else {channels}


def _audio(recording: Entry, channels: int | list[int] | None) -> Entry:
    """The file that holds these channels of a recording, and their place in that file."""
    for transform in recording.get("transforms") or ():
        if transform["name"] not in HARMLESS_TRANSFORMS:
            raise UserError(f"the transform {transform['name']} is not applied here. {SAVE_AUDIO}")
    offered = {number for source in recording["sources"] for number in source["channels"]}
    wanted = offered if channels is None else _as_set(channels)
    if not wanted <= offered:
        raise UserError(
            f"the recording '{recording['id']}' has no channel {max(wanted - offered)}."
        )
    source = next(source for source in recording["sources"] if wanted & set(source["channels"]))
    if len(wanted) > 1 and wanted != set(source["channels"]):
        raise UserError(
            f"it takes {len(wanted)} channels of '{recording['id']}' from several sources, or only "
            "some of one. Give cuts or supervisions that have one channel each."
        )
    if source["type"] != "file":
        raise UserError(f"a source of type {source['type']} is never run or fetched. {SAVE_AUDIO}")
    if wanted == set(source["channels"]):
        return {"wav": source["source"]}
    return {"wav": source["source"], "channel": LETTERS[source["channels"].index(*wanted)]}


def with_unique_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """A supervision that lies in several cuts goes by `supervision@cut` in each."""
    if CUT not in rows.columns:
        return rows
    longer = pl.concat_str("ID", CUT, separator="@", ignore_nulls=True)
    ids = pl.when(pl.col("ID").is_duplicated()).then(longer).otherwise("ID")
    return rows.with_columns(ID=ids).drop(CUT)

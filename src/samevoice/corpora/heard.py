"""The speakers whom a model was trained on, kept in its record as hashes of their names."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from samevoice.errors import UserError, some_of
from samevoice.io.names import speaker_hash
from samevoice.io.storage import read_record
from samevoice.io.tables import read_parquet


@dataclass(frozen=True)
class Heard:
    """`unknown` says that the weights have also heard speakers of whom there is no list."""

    hashes: frozenset[str] = frozenset()
    unknown: bool = False

    def including(self, speakers: Iterable[str]) -> "Heard":
        return Heard(self.hashes | {speaker_hash(name) for name in speakers}, self.unknown)

    def as_about(self) -> dict[str, Any]:
        """The entries for a model's `about`."""
        return {"heard_speakers": sorted(self.hashes), "heard_unknown": self.unknown}


def was_heard(clips: pl.DataFrame, hashes: Collection[str]) -> pl.Series:
    """For each clip, whether its `spk_id` is among the hashed speakers.

    >>> was_heard(pl.DataFrame({"spk_id": ["al", "bo"]}), {speaker_hash("bo")}).to_list()
    [False, True]
    """
    known = set(hashes)
    names = [name for name in clips["spk_id"].unique() if speaker_hash(name) in known]
    return clips["spk_id"].is_in(pl.Series(names, dtype=pl.String).implode()).alias("was_heard")


def refuse_heard(speakers: pl.Series, use: str, cure: str) -> None:
    """`speakers` are held out for `use`, though the starting model was trained on them."""
    if not speakers.is_empty():
        raise UserError(
            f"initial_model was trained on the {use} speakers {some_of(speakers.unique().sort())}, "
            f"so its error rates would flatter. {cure} If these are other people under the same "
            "names, give --speakers_are_new true."
        )


def heard_by(model: str | Path, about: dict[str, Any] | None = None) -> Heard:
    """Whom a MODEL was trained on. Give its `about` where it may be a name on the hub."""
    return _heard_by(Path(model).expanduser().resolve(), about, ())


def _heard_by(folder: Path, about: dict[str, Any] | None, later: tuple[Path, ...]) -> Heard:
    home = folder if (folder / "model.json").is_file() else folder / "model"
    if about is None and (home / "model.json").is_file():
        about = read_record(home / "model.json").get("about")
    about = about or {}
    if "heard_speakers" in about:
        return Heard(frozenset(about["heard_speakers"]), about.get("heard_unknown", False))

    # A run whose model keeps no list still has its training clips beside it.
    table = home.parent / "data" / "train.parquet"
    if not about or home.name != "model" or not table.is_file() or folder in later:
        return Heard(unknown=True)
    before = Heard(unknown=bool(about.get("starting_point")))
    if start := about.get("settings", {}).get("initial_model"):
        before = _heard_by(Path(start).expanduser().resolve(), None, (*later, folder))
    return before.including(read_parquet(table)["spk_id"].unique())

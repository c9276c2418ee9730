"""Trial lists and score files, and how their ids find clips."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.errors import UserError
from samevoice.io.lists import FIELDS, open_list
from samevoice.io.storage import atomic
from samevoice.io.tables import LINE, as_number, refuse_rows
from samevoice.trials.columns import as_label, find_header, find_roles
from samevoice.trials.enrolment import read_enrolment
from samevoice.trials.ids import Rows, as_side, find_rows, match_ids, needs_sides, with_side

__all__ = [
    "Labels",
    "Rows",
    "Scores",
    "Trials",
    "find_rows",
    "match_ids",
    "read_enrolment",
    "read_scores",
    "read_trials",
    "require_both_classes",
    "write_scores",
    "write_trials",
]

Scores = NDArray[np.floating]
Labels = NDArray[np.bool_]

MOST_COLUMNS = 100
ROWS_PER_WRITE = 500_000


@dataclass(frozen=True)
class Trials:
    """Pairs of clips. `enrol` and `test` index `ids`, which names each clip once.

    `enrol`, `test` and `labels` (True for one speaker; None if unknown) have shape (trials,).

    >>> ids = pl.Series(["a", "b", "c"])
    >>> trials = Trials(ids, np.array([0, 0]), np.array([1, 2]), np.array([True, False]))
    >>> len(trials), trials.where(trials.is_target).compact().ids.to_list()
    (2, ['a', 'b'])
    """

    ids: pl.Series
    enrol: Rows
    test: Rows
    labels: Labels | None

    def __len__(self) -> int:
        return len(self.enrol)

    @property
    def is_target(self) -> Labels:
        if self.labels is None:
            raise UserError("The trials have no labels, so no error rate can be computed.")
        return self.labels

    def with_both_classes(self, source: object) -> "Trials":
        """These trials, unless they have labels of one kind only."""
        if self.labels is not None:
            require_both_classes(self.labels, str(source))
        return self

    def where(self, keep: Labels) -> "Trials":
        labels = None if self.labels is None else self.labels[keep]
        return replace(self, enrol=self.enrol[keep], test=self.test[keep], labels=labels)

    def compact(self) -> "Trials":
        """The same trials, without the ids that none of them uses."""
        used = np.zeros(len(self.ids), bool)
        used[self.enrol] = used[self.test] = True
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        ids = self.ids.filter(used)
        return replace(self, ids=ids, enrol=renumbered[self.enrol], test=renumbered[self.test])


def read_trials(path: Path) -> Trials:
    """Read `label enrol test` (VoxCeleb), `enrol test label` (Kaldi) or `enrol test`.

    Under a header, as in NIST's keys, columns may come in any order and among others.
    """
    layout = "'label enrol test', 'enrol test label' or 'enrol test'"
    return _read(path, layout, has_scores=False)[0]


def read_scores(path: Path) -> tuple[Trials, Scores]:
    """Read `enrol test score`, with or without a label, in any order that keeps the pair."""
    trials, scores = _read(path, "'enrol test score' and perhaps a label", has_scores=True)
    return trials, scores["score"].to_numpy()


def _read(path: Path, layout: str, has_scores: bool) -> tuple[Trials, pl.DataFrame]:
    widths = range(3 if has_scores else 2, MOST_COLUMNS + 1)
    listed = open_list(path, widths, layout, find_header)
    roles: dict[str, int] = {}
    codes = pl.Categorical(pl.Categories.random())
    parts = []
    for rows in listed.blocks:
        roles = roles or find_roles(path, listed.header, rows, has_scores)
        cells = {role: FIELDS.list.get(place, null_on_oob=True) for role, place in roles.items()}
        block = _parsed(path, rows.select(LINE, **cells))
        parts.append(block.drop(LINE).with_columns(pl.col(pl.String).cast(codes)))
    if not parts:
        raise UserError(f"{path} has a header and no trials.")
    table = pl.concat(parts)
    for clip in ("enrol", "test"):
        if f"{clip}_side" in table.columns and needs_sides(table[f"{clip}_side"]):
            table = table.with_columns(with_side(clip, f"{clip}_side").cast(codes))
    # Numbering the ids in sorted order makes every later result independent of thread timing.
    ids = pl.concat([table["enrol"].unique(), table["test"].unique()]).unique()
    ids = ids.gather(ids.cast(pl.String).arg_sort())
    physical = ids.to_physical().to_numpy()
    number = np.zeros(physical.max() + 1, np.int32)
    number[physical] = np.arange(len(ids))
    enrol, test = (number[table[side].to_physical().to_numpy()] for side in ("enrol", "test"))
    labels = table["label"].to_numpy() if "label" in table.columns else None
    return Trials(ids.cast(pl.String).alias("ID"), enrol, test, labels), table


def _parsed(path: Path, block: pl.DataFrame) -> pl.DataFrame:
    for clip in ("enrol", "test"):
        refuse_rows(path, block, pl.col(clip).fill_null("") == "", f"the {clip} id is empty")
    readers = {
        "label": (as_label, "the label is not 1, 0, target or nontarget"),
        "score": (as_number, "the score is not a finite number"),
        "enrol_side": (as_side, "the side is not a, b or a digit"),
        "test_side": (as_side, "the side is not a, b or a digit"),
    }
    for role, (read, problem) in readers.items():
        if role in block.columns:
            values = block.select(read(role)).to_series()
            if values.has_nulls():
                shown = block.with_columns(pl.col(role).fill_null(""))
                refuse_rows(path, shown, pl.lit(values.is_null()), problem, role)
            block = block.with_columns(values)
    return block


def write_trials(path: Path, trials: Trials) -> None:
    """Write `label enrol test`, VoxCeleb's order."""
    labels = None if trials.labels is None else pl.Series("label", trials.labels).cast(pl.Int8)
    _write(path, trials, labels, position=0)


def write_scores(path: Path, trials: Trials, scores: Scores) -> None:
    _write(path, trials, pl.Series("score", scores), position=2)


def _write(path: Path, trials: Trials, values: pl.Series | None, position: int) -> None:
    separator = "\t" if trials.ids.str.contains(r"[\s,;|]").any() else " "
    with atomic(path) as partial, partial.open("wb") as file:
        for start in range(0, len(trials), ROWS_PER_WRITE):
            block = slice(start, start + ROWS_PER_WRITE)
            sides = {"enrol": trials.enrol[block], "test": trials.test[block]}
            table = pl.DataFrame({side: trials.ids.gather(rows) for side, rows in sides.items()})
            if values is not None:
                table.insert_column(position, values[block])
            table.write_csv(file, separator=separator, include_header=False, quote_style="never")


def require_both_classes(is_target: Labels, name: str) -> None:
    if is_target.all() or not is_target.any():
        missing = "non-target" if is_target.any() else "target"
        raise UserError(f"{name} has no {missing} trials, and error rates need both kinds.")

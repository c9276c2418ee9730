"""Trial lists and score files, and how their ids find clips."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.errors import UserError, some_of
from samevoice.io.lists import numbered_lines, read_list
from samevoice.io.storage import atomic
from samevoice.io.tables import LINE, as_number, read_text, refuse_rows

Rows = NDArray[np.integer]
Scores = NDArray[np.floating]
Labels = NDArray[np.bool_]

LABELS = {
    **dict.fromkeys(("1", "1.0", "target", "tgt", "true", "same"), True),
    **dict.fromkeys(("0", "0.0", "-1", "imp", "false", "different"), False),
    **dict.fromkeys(("nontarget", "non-target", "non_target"), False),
}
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
    """Read `label enrol test` (VoxCeleb), `enrol test label` (Kaldi) or `enrol test`."""
    layout = "'label enrol test', 'enrol test label' or 'enrol test'"
    return _read(path, (2, 3), layout, has_scores=False)[0]


def read_scores(path: Path) -> tuple[Trials, Scores]:
    """Read `enrol test score`, with or without a label, in any order that keeps the pair."""
    trials, scores = _read(path, (3, 4), "'enrol test score' and perhaps a label", has_scores=True)
    return trials, scores["score"].to_numpy()


def _read(
    path: Path, widths: tuple[int, ...], layout: str, has_scores: bool
) -> tuple[Trials, pl.DataFrame]:
    roles: dict[str, str] = {}
    codes = pl.Categorical(pl.Categories.random())
    parts = []
    for block in read_list(path, widths, layout):
        if block.is_empty():
            raise UserError(f"{path} has a header and no trials.")
        roles = roles or _find_roles(block.head(10_000).drop(LINE), has_scores)
        block = block.rename(roles)
        if "label" in block.columns:
            problem = "the label is not 1, 0, target or nontarget"
            refuse_rows(path, block, _as_label("label").is_null(), problem, "label")
            block = block.with_columns(_as_label("label"))
        if has_scores:
            problem = "the score is not a finite number"
            refuse_rows(path, block, as_number("score").is_null(), problem, "score")
            block = block.with_columns(as_number("score"))
        parts.append(block.drop(LINE).with_columns(pl.col("enrol", "test").cast(codes)))
    table = pl.concat(parts)
    # Numbering the ids in sorted order makes every later result independent of thread timing.
    ids = pl.concat([table["enrol"].unique(), table["test"].unique()]).unique()
    ids = ids.gather(ids.cast(pl.String).arg_sort())
    physical = ids.to_physical().to_numpy()
    number = np.zeros(physical.max() + 1, np.int32)
    number[physical] = np.arange(len(ids))
    enrol, test = (number[table[side].to_physical().to_numpy()] for side in ("enrol", "test"))
    labels = table["label"].to_numpy() if "label" in table.columns else None
    return Trials(ids.cast(pl.String).alias("ID"), enrol, test, labels), table


def _as_label(column: str) -> pl.Expr:
    return pl.col(column).str.to_lowercase().replace_strict(LABELS, default=None)


def _find_roles(rows: pl.DataFrame, has_scores: bool) -> dict[str, str]:
    """Which column is which, by what most of its values look like. Ties go to the last."""
    columns = rows.columns
    roles = {}

    def take(role: str, candidates: list[str], fitness: pl.Expr) -> None:
        shares = rows.select(candidates).select(fitness).row(0, named=True)
        column = max(reversed(candidates), key=shares.__getitem__)
        roles[column] = role
        columns.remove(column)

    has_labels = len(columns) == (4 if has_scores else 3)
    if has_labels:
        is_label = pl.all().str.to_lowercase().is_in(list(LABELS))
        ends = columns if has_scores else [columns[0], columns[-1]]
        take("label", ends, is_label.mean())
    if has_scores:
        text = pl.all().str.replace(",", ".", literal=True)
        is_number = text.cast(pl.Float64, strict=False).is_not_null()
        fitness = is_number.mean() + (is_number & text.str.contains(".", literal=True)).mean()
        take("score", [columns[0], columns[-1]], fitness)
    return roles | dict(zip(columns, ("enrol", "test"), strict=True))


def read_enrolment(path: Path) -> dict[str, list[str]]:
    """Kaldi's spk2utt: a model's name and its clips, on one line or several."""
    models: dict[str, list[str]] = {}
    for line, text in numbered_lines(read_text(path)).iter_rows():
        model, *clips = text.replace(",", " ").replace(";", " ").split()
        if not clips:
            raise UserError(f"{path}, line {line}: expected 'model clip [clip ...]'.")
        models.setdefault(model, []).extend(clips)
    if not models:
        raise UserError(f"{path} is empty; expected 'model clip [clip ...]' on each line.")
    return models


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


def match_ids(wanted: pl.Series, known: pl.Series) -> pl.Series:
    """Where each wanted id stands among the known ones, or null.

    Failing an exact match, a path matches the one known path that ends like it, whatever its
    extension: `id1/video/1.wav` finds `vox1/id1/video/1.m4a`.
    """
    rows = _lookup(wanted, known)
    if rows.has_nulls():
        wanted_parts, known_parts = (
            ids.str.replace(r"\.[A-Za-z][A-Za-z0-9]{1,3}$", "")
            .str.replace_all("\\", "/", literal=True)
            .str.split("/")
            for ids in (wanted, known)
        )
        for depth in wanted_parts.filter(rows.is_null()).list.len().unique():
            tails = known_parts.list.tail(depth).list.join("/")
            rows = rows.fill_null(_lookup(wanted_parts.list.join("/"), tails))
    return rows


def find_rows(wanted: pl.Series, known: pl.Series, missing_from: str) -> Rows:
    """Like `match_ids`, but an id without a match is an error."""
    rows = match_ids(wanted, known)
    if rows.has_nulls():
        missing = wanted.filter(rows.is_null())
        raise UserError(
            f"{len(missing):,} of {len(wanted):,} ids are not in {missing_from}: "
            f"{some_of(missing)}. Its ids look like '{known[0]}'."
        )
    return rows.to_numpy()


def _lookup(wanted: pl.Series, known: pl.Series) -> pl.Series:
    unambiguous = known.to_frame("id").with_row_index("row").filter(pl.col("id").is_unique())
    found = wanted.to_frame("id").join(unambiguous, on="id", how="left", maintain_order="left")
    return found["row"]


def require_both_classes(is_target: Labels, name: str) -> None:
    if is_target.all() or not is_target.any():
        missing = "non-target" if is_target.any() else "target"
        raise UserError(f"{name} has no {missing} trials, and error rates need both kinds.")

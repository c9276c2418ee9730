"""Figures as words and plain tables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from samevoice.config.back_ends import STEPS
from samevoice.scoring.metrics import Result
from samevoice.scoring.step import steps_named

# One analysis's results, as they stand in its JSON file.
Entry = dict[str, Any]
# Rows of text under a header.
Table = list[list[str]]
# For each title, what its column shows of an entry.
Columns = dict[str, Callable[[Entry], str]]

TOO_FEW = "too few to tell"
DIAGNOSTICS = {
    "rfd1": "RFD1",
    "asym_rel": "Asym_rel",
    "cos_rows": "cos_rows",
    "prop_positive": "prop+",
    "reciprocity_positive": "reciprocity+",
    "intra_family_positive": "intra-family+",
}
BACK_ENDS = {
    "cosine": "Cosine",
    **{name: f"+ {step.title}" for name, step in steps_named(STEPS).items()},
}


def number(value: float | None, form: str = ".3f") -> str:
    """
    >>> number(0.0123, ".2%"), number(None)
    ('1.23%', 'n/a')
    """
    return "n/a" if value is None else format(value, form)


def between(bounds: Sequence[float | None] | None, form: str = ".3f") -> str:
    """
    >>> between([0.01, 0.02], ".1%")
    '1.0% to 2.0%'
    """
    if bounds is None or None in bounds:
        return "n/a"
    return " to ".join(number(bound, form) for bound in bounds)


def with_interval(
    value: float | None, bounds: Sequence[float | None] | None, form: str = ".3f"
) -> str:
    shown = between(bounds, form)
    return number(value, form) if shown == "n/a" else f"{number(value, form)} ({shown})"


def in_points(
    difference: float | None, bounds: Sequence[float | None] | None, decimals: int = 1
) -> str:
    """A difference between two rates, given as fractions, in percentage points.

    >>> in_points(0.012, [0.003, 0.02])
    '+1.2 points (+0.3 to +2.0)'
    >>> in_points(-0.012, None)
    '-1.2 points (too few to tell)'
    """
    if difference is None:
        return TOO_FEW
    form = f"+.{decimals}f"
    known = [100 * bound for bound in bounds or () if bound is not None]
    shown = between(known, form) if len(known) == 2 else TOO_FEW
    return f"{100 * difference:{form}} points ({shown})"


def result_rows(results: Mapping[str, Result]) -> list[list[str]]:
    """A header, and a row for each back end."""
    first = next(iter(results.values()))
    figures = {"min_dcf": f"minDCF ({first['p_target']:g})", "auc": "AUC"}
    if any("cllr" in result for result in results.values()):
        figures |= {"actual_dcf": "Actual DCF", "cllr": "Cllr"}
    return [["Back end", "EER", "95% interval", *figures.values()]] + [
        [
            BACK_ENDS.get(step, step) + ("" if result.get("kept", True) else " (left out)"),
            number(result["eer"], ".2%"),
            between(result["eer_interval"], ".2%") if result["eer_interval"] else TOO_FEW,
            *(number(result[key], ".4f") if key in result else "" for key in figures),
        ]
        for step, result in results.items()
    ]


def choice_notes(results: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """A line for each back end that was judged: whether it was kept, and why."""
    unfitted = results["cosine"].get("not_fitted", {})
    entries = {**results, **{name: {"kept": False, "reason": unfitted[name]} for name in unfitted}}
    return [
        f"{'Kept' if entry['kept'] else 'Left out'}: {step.title}. {entry['reason']}"
        for name, step in steps_named(entries).items()
        if "reason" in (entry := entries[name])
    ]


def scores_note(results: Mapping[str, Mapping[str, Any]], file_name: str) -> str:
    """Which back ends made a file of scores."""
    kept = [name for name, result in results.items() if result.get("kept", True)]
    titles = " ".join(BACK_ENDS[name] for name in kept)
    return f"{file_name} holds {titles[0].lower()}{titles[1:]}."


def results_table(name: str, results: Mapping[str, Result]) -> str:
    first = next(iter(results.values()))
    title = f"{name}: {first['n_target']:,} target and {first['n_nontarget']:,} non-target trials"
    return f"{title}\n{markdown_table(result_rows(results))}"


def table_of(entries: Sequence[Entry], columns: Columns) -> Table:
    return [list(columns), *([show(entry) for show in columns.values()] for entry in entries)]


def markdown_table(rows: Sequence[Sequence[object]]) -> str:
    """Aligned, so that it also reads well in a terminal."""
    cells = [[str(cell).replace("|", "\\|").replace("<", "\\<") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)

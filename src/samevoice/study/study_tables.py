"""The tables of a study, as rows of text under a header."""

import re
from collections.abc import Sequence

from samevoice.report.text import BACK_ENDS, DIAGNOSTICS, TOO_FEW, Entry, between, number
from samevoice.study.findings import are_too_few, change_in_eer, why_unreliable

Table = list[list[str]]

KINDS = {
    "all": "All trials",
    "target_same_nontarget_same": "same / same",
    "target_different_nontarget_different": "different / different",
    "target_different_nontarget_same": "different / same",
    "target_same_nontarget_different": "same / different",
}
LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def bounds_or_too_few(bounds: Sequence[float | None] | None, form: str) -> str:
    return TOO_FEW if bounds is None or None in bounds else between(bounds, form)


def _with_bounds(value: float | None, bounds: Sequence[float | None] | None, form: str) -> str:
    return f"{number(value, form)} ({bounds_or_too_few(bounds, form)})"


def gains(cltm: Entry) -> Table:
    rows = [["Target", "Base AUC", *(f"+ {donor}" for donor in cltm["languages"])]]
    for i, target in enumerate(cltm["languages"]):
        cells = zip(cltm["gains"][i], cltm["gains_lower"][i], cltm["gains_upper"][i], strict=True)
        shown = (_with_bounds(gain, bounds, "+.3f") for gain, *bounds in cells)
        rows.append([target, number(cltm["base_auc"][i]), *shown])
    return rows


def diagnostics(cltm: Entry) -> Table:
    intervals = cltm["diagnostic_intervals"]
    shown = {name: bounds_or_too_few(bounds, ".3f") for name, bounds in intervals.items()}
    return [["Diagnostic", "Value", "95% interval"]] + [
        [title, number(cltm["diagnostics"][name]), shown.get(name, "")]
        for name, title in DIAGNOSTICS.items()
    ]


def changes(both: Entry) -> Table:
    return [["Diagnostic", "Standard speakers", "Bilingual speakers", "Change"]] + [
        [
            DIAGNOSTICS[name],
            *(number(both[who]["diagnostics"][name]) for who in ("standard", "bilingual")),
            _with_bounds(change["value"], change["interval"], "+.3f"),
        ]
        for name, change in both["change"].items()
    ]


def enrolment_by_test(pivot: str, language: str, entry: Entry) -> Table:
    rows = [["Languages", "AUC", "EER"]]
    names = {(0, 0): f"Within {pivot}", (1, 1): f"Within {language}", (0, 1): "Across the two"}
    for (i, j), name in names.items():
        eer = _with_bounds(entry["eer"][i][j], entry["eer_interval"][i][j], ".1%")
        rows.append([name, number(entry["auc"][i][j]), eer])
    return rows


def kinds(entry: Entry) -> Table:
    rows = [["Language of targets / non-targets", "AUC", "EER", f"minDCF ({entry['p_target']:g})"]]
    for name, title in KINDS.items():
        kind = entry["kinds"][name]
        eer = _with_its_interval(kind, "eer", ".1%")
        rows.append([title, number(kind["auc"]), eer, number(kind["min_dcf"])])
    return rows


def compensation(entry: Entry) -> Table:
    """A step that changed no score gets no column."""
    steps = {
        step: by_kind
        for step, by_kind in entry["compensation"].items()
        if step == "cosine" or by_kind["all"]["changes_scores"]
    }
    rows = [["EER and minDCF", *(BACK_ENDS[step] for step in steps), "Change in EER"]]
    for name, title in KINDS.items():
        figures = [step[name] for step in steps.values()]
        shown = (f"{step['eer']:.1%}, {step['min_dcf']:.2f}" for step in figures)
        rows.append([title, *shown, change_in_eer(figures[-1], entry["speakers"])])
    return rows


def shifts(shift: dict[str, Entry]) -> Table:
    has_distances = any(entry["distance"] is not None for entry in shift.values())
    header = ["Language", "Speakers", "Magnitude", "Floor", "Consistency", "p", "Change in EER"]
    return [header + ["Distance"] * has_distances] + [
        [
            language,
            str(entry["speakers"]),
            _with_its_interval(entry, "magnitude", ".2f"),
            number(entry["noise_floor"], ".2f"),
            _with_its_interval(entry, "consistency", ".2f"),
            TOO_FEW if are_too_few(entry["speakers"]) else number(entry["p_value"], ".2g"),
            change_in_eer(entry, entry["speakers"]),
            *[number(entry["distance"], "g")] * has_distances,
        ]
        for language, entry in shift.items()
    ]


def _with_its_interval(entry: Entry, key: str, form: str) -> str:
    return _with_bounds(entry[key], entry[f"{key}_interval"], form)


def matrix(cltm: Entry) -> Table:
    rows = [["Target", *cltm["languages"]]]
    for target, row in zip(cltm["languages"], cltm["matrix"], strict=True):
        starred = target + "*" * (target in cltm["unreliable_rows"])
        rows.append([starred, *(number(value, ".2f") for value in row)])
    return rows


def matrix_notes(cltm: Entry) -> list[str]:
    return [f"* Unreliable: {why_unreliable(cltm)}."] if cltm["unreliable_rows"] else []


def latex(table: Table, notes: Sequence[str] = ()) -> str:
    """For the booktabs package. The notes are rows of the table, so they go wherever it does."""

    def escaped(cell: str) -> str:
        return re.sub(
            r"[\\~^&%$#_{}]", lambda match: LATEX_ESCAPES.get(match[0], f"\\{match[0]}"), cell
        )

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in table)
    start = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    across = rf"\multicolumn{{{len(table[0])}}}{{l}}"
    below = (rf"{across}{{\footnotesize {escaped(note)}}} \\" for note in notes)
    lines = [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", *below]
    return "\n".join([*lines, r"\end{tabular}", ""])

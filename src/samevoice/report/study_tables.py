"""The tables of a study, as rows of text under a header."""

import re
from itertools import product

from samevoice.report.text import BACK_ENDS, DIAGNOSTICS, Entry, between, number, with_interval

Table = list[list[str]]

KINDS = {
    "all": "All trials",
    "target_same_nontarget_same": "same / same",
    "target_different_nontarget_different": "different / different",
    "target_different_nontarget_same": "different / same",
    "target_same_nontarget_different": "same / different",
}
LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def gains(cltm: Entry) -> Table:
    rows = [["Target", "Base AUC", *(f"+ {donor}" for donor in cltm["languages"])]]
    for i, target in enumerate(cltm["languages"]):
        cells = zip(cltm["gains"][i], cltm["gains_lower"][i], cltm["gains_upper"][i], strict=True)
        shown = (with_interval(gain, bounds, "+.3f") for gain, *bounds in cells)
        rows.append([target, number(cltm["base_auc"][i]), *shown])
    return rows


def diagnostics(cltm: Entry) -> Table:
    return [["Diagnostic", "Value", "95% interval"]] + [
        [title, number(cltm["diagnostics"][name]), between(cltm["diagnostic_intervals"].get(name))]
        for name, title in DIAGNOSTICS.items()
    ]


def changes(both: Entry) -> Table:
    return [["Diagnostic", "Standard speakers", "Bilingual speakers", "Change"]] + [
        [
            DIAGNOSTICS[name],
            *(number(both[who]["diagnostics"][name]) for who in ("standard", "bilingual")),
            with_interval(change["value"], change["interval"], "+.3f"),
        ]
        for name, change in both["change"].items()
    ]


def enrolment_by_test(pivot: str, language: str, entry: Entry) -> Table:
    rows = [["Enrolment, test", "AUC", "EER"]]
    for (i, enrol), (j, test) in product(enumerate((pivot, language)), repeat=2):
        eer = with_interval(entry["eer"][i][j], entry["eer_interval"][i][j], ".1%")
        rows.append([f"{enrol}, {test}", number(entry["auc"][i][j]), eer])
    return rows


def kinds(entry: Entry) -> Table:
    rows = [["Language of targets / non-targets", "AUC", "EER", "minDCF"]]
    for name, title in KINDS.items():
        kind = entry["kinds"][name]
        eer = _with_its_interval(kind, "eer", ".1%")
        rows.append([title, number(kind["auc"]), eer, number(kind["min_dcf"])])
    return rows


def compensation(entry: Entry) -> Table:
    steps = entry["compensation"]
    rows = [["EER and minDCF", *(BACK_ENDS[step] for step in steps), "Change in EER"]]
    for name, title in KINDS.items():
        figures = [step[name] for step in steps.values()]
        shown = (f"{step['eer']:.1%}, {step['min_dcf']:.2f}" for step in figures)
        rows.append([title, *shown, _with_its_interval(figures[-1], "eer_change", "+.1%")])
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
            number(entry["p_value"], ".2g"),
            _with_its_interval(entry, "eer_change", "+.1%"),
            *[number(entry["distance"], "g")] * has_distances,
        ]
        for language, entry in shift.items()
    ]


def _with_its_interval(entry: Entry, key: str, form: str) -> str:
    return with_interval(entry[key], entry[f"{key}_interval"], form)


def matrix(cltm: Entry) -> Table:
    rows = [["Target", *cltm["languages"]]]
    for target, row in zip(cltm["languages"], cltm["matrix"], strict=True):
        starred = target + "*" * (target in cltm["unreliable_rows"])
        rows.append([starred, *(number(value, ".2f") for value in row)])
    return rows


def latex(table: Table) -> str:
    """For the booktabs package."""

    def escaped(cell: str) -> str:
        return re.sub(
            r"[\\~^&%$#_{}]", lambda match: LATEX_ESCAPES.get(match[0], f"\\{match[0]}"), cell
        )

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in table)
    start = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    return "\n".join(
        [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""]
    )

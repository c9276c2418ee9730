"""The chapter on the same speakers within and across languages."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from samevoice.report import groups
from samevoice.report.chapters import Chapter, Note, Part, Picture, Subheading
from samevoice.report.page import CENTRED, panels, styled
from samevoice.report.text import BACK_ENDS, TOO_FEW, Entry, Table, number
from samevoice.report.uncertainty import (
    are_too_few,
    bounds_of_change,
    bounds_or_too_few,
    change_in_eer,
    with_bounds,
    with_its_interval,
)
from samevoice.scoring.bootstrap import excludes_zero

KINDS = {"all": "All trials", **groups.KINDS}
REMEDIES = {"projection": "projection", "language_calibration": "language-aware calibration"}

INTRODUCTION = (
    "Every cell below has the same speakers and the same pattern of trials, so what differs is "
    "not who is tested. Cosine cannot tell which side enrols, so the two cells across languages "
    "are one. Intervals resample speakers."
)
ABOUT_FOLDS = (
    "Compensation is fitted on some speakers and scored on the others, in turn. Its trials stay "
    "inside those folds, so its cosine column differs a little from the table before."
)


def bilingual_chapter(
    pivot: str,
    bilingual: dict[str, Entry],
    more: Mapping[str, tuple[str, list[Part]]] | None = None,
) -> Chapter:
    """`more` gives a language a further finding, and the parts that show it."""
    picture = Picture(
        "bilingual", _eer_grids(pivot, bilingual), "EER by enrolment and test language"
    )
    parts: list[Part] = [INTRODUCTION, picture]
    subjects = {}
    for language, entry in bilingual.items():
        subject = f"{pivot} and {language}"
        findings = [_degradation(entry), _compensation(entry["compensation"], entry["speakers"])]
        parts += [Subheading(subject), _who_is_tested(pivot, entry)]
        parts += [_by_language(pivot, language, entry), _by_kind(entry), compensation_table(entry)]
        parts.append(Note(ABOUT_FOLDS))
        if more:
            finding, shown = more[language]
            findings.insert(1, finding)
            parts += shown
        subjects[subject] = findings
    return Chapter("The same speakers in two languages", parts, bilingual, subjects=subjects)


def _who_is_tested(pivot: str, entry: Entry) -> str:
    speakers, clips = entry["speakers"], entry["clips_per_language"]
    text = f"{speakers} speakers, with {clips} clips in each language."
    if entry["models"] > 1:
        text += f" Figures are means over {entry['models']} models trained on {pivot} alone."
    if count := entry["unknown_gender"]:
        text += f" {count} of the speakers state no gender, so their impostors may be of either."
    return text


def _verdict(entry: Entry, speakers: int) -> str:
    bounds, change = bounds_of_change(entry, speakers), change_in_eer(entry, speakers)
    if bounds is None:
        return f"The change is {change}."
    if not excludes_zero(bounds):
        return f"The change, {change}, is not significant."
    return f"The change, {change}, is a significant {'loss' if bounds[0] > 0 else 'gain'}."


def _degradation(bilingual: Entry) -> str:
    loss, speakers = bilingual["degradation"], bilingual["speakers"]
    return (
        f"For the same {speakers} speakers, EER is {loss['same_language_eer']:.1%} within a "
        f"language and {loss['cross_language_eer']:.1%} across the two. {_verdict(loss, speakers)}"
    )


def _compensation(steps: Entry, speakers: int) -> str:
    before, after = steps["cosine"]["all"], list(steps.values())[-1]["all"]
    acting = [name for step, name in REMEDIES.items() if steps[step]["all"]["changes_scores"]]
    sentences = []
    if "projection" not in acting:
        cause = f"the speakers are {TOO_FEW}" if are_too_few(speakers) else "none was clear"
        sentences.append(f"Projection removed no direction, since {cause}.")
    if acting:
        sentences.append(
            f"On held-out speakers, with {' and '.join(acting)}, the EER of all trials goes from "
            f"{before['eer']:.1%} to {after['eer']:.1%}, and minDCF from "
            f"{number(before['min_dcf'])} to {number(after['min_dcf'])}."
        )
        sentences.append(_verdict(after, speakers))
    return " ".join(sentences)


def _by_language(pivot: str, language: str, entry: Entry) -> Table:
    rows = [["Languages", "AUC", "EER"]]
    names = {(0, 0): f"Within {pivot}", (1, 1): f"Within {language}", (0, 1): "Across the two"}
    for (i, j), name in names.items():
        eer = with_bounds(entry["eer"][i][j], entry["eer_interval"][i][j], ".1%")
        rows.append([name, number(entry["auc"][i][j]), eer])
    return rows


def _by_kind(entry: Entry) -> Table:
    rows = [["Language of targets / non-targets", "AUC", "EER", f"minDCF ({entry['p_target']:g})"]]
    for name, title in KINDS.items():
        kind = entry["kinds"][name]
        eer = with_its_interval(kind, "eer", ".1%")
        rows.append([title, number(kind["auc"]), eer, number(kind["min_dcf"])])
    return rows


def compensation_table(entry: Entry) -> Table:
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


@styled()
def _eer_grids(pivot: str, bilingual: dict[str, Entry]) -> Figure:
    figure, grid = panels(len(bilingual), 2.7, 2.7)
    highest = max(1e-3, np.max([entry["eer"] for entry in bilingual.values()]))
    for axes, (language, entry) in zip(grid, bilingual.items(), strict=True):
        axes.imshow(entry["eer"], cmap="Oranges", vmin=0, vmax=1.5 * highest)
        for (row, column), eer in np.ndenumerate(entry["eer"]):
            bounds = bounds_or_too_few(entry["eer_interval"][row][column], ".1%")
            axes.text(column, row, f"{eer:.1%}", **CENTRED)
            axes.text(column, row + 0.2, bounds, size=6.5, **CENTRED)
        axes.set_xticks([0, 1], [pivot, language])
        axes.set_yticks([0, 1], [pivot, language])
        axes.set(xlabel="Test", ylabel="Enrolment", title=f"EER, {entry['speakers']} speakers")
        axes.spines[:].set_visible(False)
    return figure

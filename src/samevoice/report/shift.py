"""The chapter on how speakers' embeddings move between languages."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from samevoice.crosslingual.distances import FEWEST_PAIRS_TO_CORRELATE, rank_correlation
from samevoice.report.chapters import Chapter, Note, Part, Picture
from samevoice.report.page import COLOURS, panels, styled
from samevoice.report.text import TOO_FEW, Entry, Table, number
from samevoice.report.uncertainty import SIGNIFICANCE, are_too_few, change_in_eer, with_its_interval
from samevoice.scoring.bootstrap import excludes_zero

IN_DATA_UNITS: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}

INTRODUCTION = (
    "Each blue arrow is how one speaker's mean embedding moves from {pivot} to the other "
    "language, and the orange one is their mean. The floor is the magnitude with each speaker's "
    "language labels shuffled. A change of microphone also lifts the magnitude above the floor, "
    "so p tests whether speakers move in a shared direction. Words or sittings that change with "
    "the language for everyone move them so too."
)
TEX_NOTES = [
    "Ranges are 95% intervals over speakers.",
    "Words or sittings may change with the language.",
]
CORRELATES = {"eer_change": "the change in EER", "distance": "the linguistic distance"}


def shift_chapter(pivot: str, shift: dict[str, Entry]) -> Chapter:
    table = _table(shift)
    picture = Picture("shift", _arrows(pivot, shift), "Each speaker's shift as an arrow")
    parts: list[Part] = [INTRODUCTION.format(pivot=pivot), picture, table, _across_pairs(shift)]
    subjects = {f"{pivot} and {language}": [_finding(entry)] for language, entry in shift.items()}
    return Chapter("Centroid shift", parts, shift, subjects=subjects, tex=(table, TEX_NOTES))


def _across_pairs(shift: dict[str, Entry]) -> Note:
    sentences = [
        f"Across {found['pairs']} pairs, the rank correlation of the shared shift with {name} is "
        f"{found['rho']:.2f} (p = {found['p_value']:.2g})."
        for key, name in CORRELATES.items()
        if (found := rank_correlation(shift, key))
    ]
    if not sentences:
        sentences.append(
            f"A correlation across pairs takes at least {FEWEST_PAIRS_TO_CORRELATE} that differ; "
            f"these are {TOO_FEW}."
        )
    if (models := next(iter(shift.values()))["models"]) > 1:
        sentences.append(f"The arrows are from one model, and the table averages {models}.")
    return Note(" ".join(sentences))


def _p_value(shift: Entry) -> str:
    return TOO_FEW if are_too_few(shift["speakers"]) else f"p = {shift['p_value']:.2g}"


def _finding(shift: Entry) -> str:
    size = (
        f"Speakers' centroids move by {shift['magnitude']:.3f}, against a noise floor of "
        f"{shift['noise_floor']:.3f}"
    )
    if are_too_few(shift["speakers"]):
        return f"{size}. {shift['speakers']} speakers are {TOO_FEW} whether they share a direction."
    test = f"(consistency {shift['consistency']:.2f}, {_p_value(shift)})"
    if shift["p_value"] < SIGNIFICANCE:
        return (
            f"{size}, in a shared direction {test} between the two sets of recordings. The cause "
            "may be the language, or whatever changes with it, such as the words or the sitting."
        )
    sentence = f"{size}. No shared direction is shown {test}."
    if excludes_zero(shift["eer_change_interval"]) and shift["eer_change"] > 0:
        sentence += (
            " The loss across languages may come from other microphones or sittings, or from an"
            " effect of language that differs from speaker to speaker."
        )
    return sentence


def _table(shift: dict[str, Entry]) -> Table:
    header = ["Language", "Speakers", "Magnitude", "Floor", "Consistency", "p", "Change in EER"]
    rows = [[*header, "Distance"]] + [
        [
            language,
            str(entry["speakers"]),
            with_its_interval(entry, "magnitude", ".2f"),
            number(entry["noise_floor"], ".2f"),
            with_its_interval(entry, "consistency", ".2f"),
            TOO_FEW if are_too_few(entry["speakers"]) else number(entry["p_value"], ".2g"),
            change_in_eer(entry, entry["speakers"]),
            number(entry["distance"], "g"),
        ]
        for language, entry in shift.items()
    ]
    has_distances = any(entry["distance"] is not None for entry in shift.values())
    return rows if has_distances else [row[:-1] for row in rows]


@styled()
def _arrows(pivot: str, shift: dict[str, Entry]) -> Figure:
    figure, grid = panels(len(shift), 2.9, 3.0)
    reach = 1.1 * max(1e-6, *(np.abs(entry["arrows"]).max() for entry in shift.values()))
    for axes, (language, entry) in zip(grid, shift.items(), strict=True):
        arrows = np.array(entry["arrows"])
        each = (*np.zeros_like(arrows).T, *arrows.T)
        axes.quiver(*each, color=COLOURS[0], alpha=0.45, width=0.006, **IN_DATA_UNITS)
        axes.quiver(0, 0, *arrows.mean(axis=0), color=COLOURS[1], width=0.016, **IN_DATA_UNITS)
        title = f"{pivot} to {language}\n"
        title += f"consistency {entry['consistency']:.2f}, {_p_value(entry)}"
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", title=title)
        axes.set(xlabel="First direction", ylabel="Second direction")
    return figure

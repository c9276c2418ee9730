"""The figures of a study."""

from collections import Counter
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from samevoice.report.page import COLOURS, styled
from samevoice.report.text import Entry, between, number
from samevoice.study.findings import p_value, why_unreliable
from samevoice.study.study_tables import bounds_or_too_few

MOST_LANGUAGES_WITH_NUMBERS = 12
CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}
SMALL_GREY: dict[str, Any] = {"size": 8, "color": "#555555"}
IN_DATA_UNITS: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}


@styled()
def heat_map(cltm: Entry) -> Figure:
    side = float(np.clip(1.6 + 0.85 * len(cltm["languages"]), 3.6, 11))
    figure = Figure((side + 0.9, side))
    axes = figure.subplots()
    image = _draw_matrix(axes, cltm)
    figure.colorbar(image, shrink=0.75, extend="both", label="Donor's gain over self-gain")
    if cltm["unreliable_rows"]:
        figure.supxlabel(f"* unreliable: {why_unreliable(cltm)}", fontsize=8)
    return figure


def _draw_matrix(axes: Axes, cltm: Entry) -> AxesImage:
    families = cltm["families"]
    order = sorted(range(len(families)), key=lambda index: families.index(families[index]))
    names = [cltm["languages"][index] for index in order]
    matrix = np.array(cltm["matrix"], float)[np.ix_(order, order)]
    is_unreliable = np.isin(names, cltm["unreliable_rows"])
    image = axes.imshow(
        np.where(is_unreliable[:, None], np.nan, matrix),
        cmap=colormaps["RdBu"].with_extremes(bad="#e8e8e8"),
        norm=TwoSlopeNorm(0, -2, 2),
    )
    has_room = len(names) <= MOST_LANGUAGES_WITH_NUMBERS
    for (row, column), value in np.ndenumerate(matrix) if has_room else ():
        colour = "white" if abs(value) > 1.2 and not is_unreliable[row] else "black"
        shown = number(value if np.isfinite(value) else None, ".2f")
        axes.text(column, row, shown, color=colour, **CENTRED)
        if row != column and not is_unreliable[row]:
            bounds = [cltm[end][order[row]][order[column]] for end in ("lower", "upper")]
            axes.text(column, row + 0.24, between(bounds, ".1f"), color=colour, size=6.5, **CENTRED)
    _mark_families(axes, [families[index] for index in order])
    starred = [name + "*" * (name in cltm["unreliable_rows"]) for name in names]
    axes.set_xticks(range(len(names)), names, rotation=0 if has_room else 90)
    axes.set_yticks(range(len(names)), starred)
    axes.set(xlabel="Donor (added to training)", ylabel="Target (tested)")
    axes.spines[:].set_visible(False)
    return image


def _mark_families(axes: Axes, families: list[str | None]) -> None:
    for family, count in Counter(families).items():
        edge = families.index(family) - 0.5
        if edge > 0:
            axes.axhline(edge, color="black", linewidth=1.5)
            axes.axvline(edge, color="black", linewidth=1.5)
        axes.text(edge + count / 2, -0.55, family or "", ha="center", va="bottom", **SMALL_GREY)


@styled()
def learning_curves(interval: Entry) -> Figure:
    figure, sizes = Figure((5.5, 3.4)), interval["sizes"]
    axes = figure.subplots()
    for row, (language, colour) in enumerate(zip(interval["languages"], cycle(COLOURS))):
        lower, upper = (np.array(interval[end][row], float) for end in ("lower", "upper"))
        axes.plot(sizes, interval["auc"][row], marker="o", color=colour, label=language)
        axes.fill_between(sizes, lower, upper.clip(max=1), color=colour, alpha=0.12, linewidth=0)
    if chosen := interval["n_clips"]:
        axes.axvspan(chosen, 2 * chosen, color="#eeeeee", zorder=0, label="clearest [N, 2N]")
    axes.set(xscale="log", xlabel="Training clips", ylabel="AUC")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.minorticks_off()
    axes.legend(ncols=1 + len(interval["languages"]) // 10)
    return figure


def _panels(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, 4)
    rows = -(-count // columns)
    figure = Figure((width * columns, height * rows))
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


@styled()
def matrices_side_by_side(both: Entry) -> Figure:
    figure, panels = _panels(2, 3.1, 3.1)
    for axes, who in zip(panels, ("standard", "bilingual"), strict=True):
        _draw_matrix(axes, both[who])
        axes.set_title(f"{who.capitalize()} speakers", pad=16)
    if both["standard"]["unreliable_rows"] or both["bilingual"]["unreliable_rows"]:
        figure.supxlabel(f"* unreliable: {why_unreliable(both['standard'])}", fontsize=8)
    return figure


@styled()
def enrolment_by_test(pivot: str, bilingual: dict[str, Entry]) -> Figure:
    figure, panels = _panels(len(bilingual), 2.7, 2.7)
    highest = max(1e-3, np.max([entry["eer"] for entry in bilingual.values()]))
    for axes, (language, entry) in zip(panels, bilingual.items(), strict=True):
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


@styled()
def shift_arrows(pivot: str, shift: dict[str, Entry]) -> Figure:
    figure, panels = _panels(len(shift), 2.9, 3.0)
    reach = 1.1 * max(1e-6, *(np.abs(entry["arrows"]).max() for entry in shift.values()))
    for axes, (language, entry) in zip(panels, shift.items(), strict=True):
        arrows = np.array(entry["arrows"])
        each = (*np.zeros_like(arrows).T, *arrows.T)
        axes.quiver(*each, color=COLOURS[0], alpha=0.45, width=0.006, **IN_DATA_UNITS)
        axes.quiver(0, 0, *arrows.mean(axis=0), color=COLOURS[1], width=0.016, **IN_DATA_UNITS)
        title = f"{pivot} to {language}\n"
        title += f"consistency {entry['consistency']:.2f}, {p_value(entry)}"
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", title=title)
        axes.set(xlabel="First direction", ylabel="Second direction")
    return figure

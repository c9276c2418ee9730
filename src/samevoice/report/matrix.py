"""A transfer matrix as a heat map."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from matplotlib.image import AxesImage

from samevoice.report.page import CENTRED
from samevoice.report.text import Entry, between, number
from samevoice.report.uncertainty import ONE_SAMPLING

MOST_LANGUAGES_WITH_NUMBERS = 12
SMALL_GREY: dict[str, Any] = {"size": 8, "color": "#555555"}


def why_unreliable(cltm: Entry) -> str:
    return ONE_SAMPLING if cltm["samplings"] < 2 else "no clear self-gain"


def starred(language: str, cltm: Entry) -> str:
    return f"{language}*" if language in cltm["unreliable_rows"] else language


def draw_matrix(axes: Axes, cltm: Entry) -> AxesImage:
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
    axes.set_xticks(range(len(names)), names, rotation=0 if has_room else 90)
    axes.set_yticks(range(len(names)), [starred(name, cltm) for name in names])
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

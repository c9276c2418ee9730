"""The figures of a training run."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from samevoice.report.page import COLOURS, styled
from samevoice.scoring import Roc
from samevoice.trials import Labels, Scores

DET_TICKS = np.array([0.1, 0.5, 2, 5, 10, 20, 40, 60])


@styled()
def learning_curves(history: list[dict[str, Any]], kept_epochs: list[int]) -> Figure:
    figure = Figure((8, 2.8))
    panels = {"loss": ("Training loss", 1), "valid_eer": ("Validation EER (%)", 100)}
    for axes, (key, (title, scale)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        points = {row["epoch"]: scale * row[key] for row in history if row[key] is not None}
        kept = {epoch: points[epoch] for epoch in kept_epochs if epoch in points}
        axes.plot(list(points), list(points.values()), marker=".")
        axes.plot(list(kept), list(kept.values()), "o", color=COLOURS[1], label="kept")
        axes.set(title=title, xlabel="Epoch", ylim=(0, None))
        axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend()
    return figure


@styled()
def det_and_scores(scores: Scores, is_target: Labels) -> Figure:
    figure = Figure((8, 3.4))
    det, histogram = figure.subplots(1, 2)
    roc = Roc.of(scores, is_target)
    points = ndtri(np.clip([roc.false_alarm, roc.miss], 1e-6, 1 - 1e-6))
    det.plot(*points[:, np.unique(np.round(points[1] - points[0], 2), return_index=True)[1]])
    det.plot(*ndtri([roc.eer, roc.eer]), "o", color=COLOURS[1], label=f"EER {roc.eer:.2%}")
    ticks, labels = ndtri(DET_TICKS / 100), [f"{tick:g}" for tick in DET_TICKS]
    det.set_xticks(ticks, labels)
    det.set_yticks(ticks, labels)
    det.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], title="DET curve")
    det.set(xlabel="False alarms (%)", ylabel="Misses (%)")
    det.grid(alpha=0.3)
    det.legend()

    edges = np.histogram_bin_edges(scores.astype(float), 60)
    for label, chosen in (("same speaker", is_target), ("different speakers", ~is_target)):
        density = np.histogram(scores[chosen], edges, density=True)[0]
        histogram.stairs(density, edges, fill=True, alpha=0.55, label=label)
    histogram.set(title="Score distributions", xlabel="Score", yticks=[])
    histogram.legend()
    return figure

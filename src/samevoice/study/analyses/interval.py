"""Learning curves, and the N that they advise."""

from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from samevoice.crosslingual.learning_curve import choose_interval
from samevoice.report.chapters import Chapter, Part, Picture
from samevoice.report.page import COLOURS, styled
from samevoice.report.text import Entry
from samevoice.report.uncertainty import ONE_SAMPLING
from samevoice.study.analysis import Analysis, TrainedStudy
from samevoice.study.design import Cell, Design, EvalSet

INTRODUCTION = (
    "AUC after training on nested lists of one language, over {samplings} samplings. The transfer"
    " matrix divides by the gain from N to 2N clips, so N belongs where these curves still climb."
)


class LearningCurves(Analysis):
    needs_curves = True

    def cells(self, design: Design) -> list[Cell]:
        return design.curve_cells()

    def chapter(self, study: TrainedStudy) -> Chapter:
        design, languages = study.design, study.design.settings.languages
        aucs = [
            study.cells.roc(cell, EvalSet(cell.languages[0])).auc for cell in self.cells(design)
        ]
        grid = np.array(aucs).reshape(-1, len(languages), len(design.curve_sizes))
        interval = choose_interval(languages, design.curve_sizes, grid)
        picture = Picture("interval", _curves(interval), "AUC by the number of training clips")
        parts: list[Part] = [INTRODUCTION.format(**interval), picture]
        findings = _findings(interval, design.settings.n_clips)
        return Chapter("Learning curves", parts, interval, findings, is_appendix=True)


def _findings(interval: Entry, n_clips: int) -> list[str]:
    chosen = interval["n_clips"]
    if interval["samplings"] < 2:
        return [f"No N is advised: {ONE_SAMPLING} where the learning curves climb."]
    if chosen is None:
        return [
            f"No doubling from {interval['sizes'][0]:,} to {interval['sizes'][-1]:,} clips gives a "
            "clear gain in most languages, so no N is advised. Try other sizes or more samplings."
        ]
    used = "as in this study" if chosen == n_clips else f"while this study has N = {n_clips:,}"
    return [f"Learning curves climb most clearly from N = {chosen:,} to {2 * chosen:,}, {used}."]


@styled()
def _curves(interval: Entry) -> Figure:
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

"""The transfer matrix, of a study's cells or of any table of runs."""

from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from samevoice.crosslingual.cltm import Gains, read_runs, transfer_matrix
from samevoice.crosslingual.families import check_families
from samevoice.errors import UserError, some_of
from samevoice.io.outdated import set_aside_outdated
from samevoice.io.outputs import as_seen_from, claimed
from samevoice.io.tables import write_table
from samevoice.report.chapters import Chapter, Note, Part, Picture, Report, Subheading
from samevoice.report.matrix import draw_matrix, starred, why_unreliable
from samevoice.report.page import styled
from samevoice.report.text import DIAGNOSTICS, Entry, Table, number
from samevoice.report.uncertainty import ONE_SAMPLING, bounds_or_too_few, with_bounds
from samevoice.study.analysis import Analysis, TrainedStudy
from samevoice.study.design import Cell, Design
from samevoice.study.folder import RUNS_OUTPUTS

INTRODUCTION = (
    "A cell is what a donor's N clips add to the target's AUC, over what N more of the target's "
    "own clips add. 1 means that the donor is worth as much as the target's own data; below 0, "
    "the donor harms. There are {runs} runs in {samplings} samplings. Intervals are over "
    "samplings, and hold for these test speakers."
)
ABOUT_DIAGNOSTICS = (
    "Noise alone raises RFD1 and Asym_rel, so an interval above 0 is not a test. With an "
    "unreliable row, the diagnostics have no bounds."
)


class TransferMatrix(Analysis):
    def cells(self, design: Design) -> list[Cell]:
        return design.matrix_cells(design.settings.languages)

    def chapter(self, study: TrainedStudy) -> Chapter:
        settings = study.design.settings
        runs = study.cells.runs(settings.languages)
        write_table(study.folder.runs, runs)
        return cltm_chapter(transfer_matrix(Gains.of(runs), settings.language_families))


def cltm_from_runs(runs: Path, out: Path, families: dict[str, str]) -> None:
    table = read_runs(runs)
    try:
        gains = Gains.of(table)
    except UserError as error:
        raise UserError(f"{runs}: {error}") from None
    check_families(families, gains.languages, "--families")
    with claimed(out, RUNS_OUTPUTS, {"runs": as_seen_from(out, runs)}):
        set_aside_outdated(out, RUNS_OUTPUTS, table.write_csv())
        chapter = cltm_chapter(transfer_matrix(gains, families))
        Report(runs.stem, {"cltm": chapter}).publish(out, "cltm")


def cltm_chapter(cltm: Entry) -> Chapter:
    picture = Picture("cltm", _heat_map(cltm), "The transfer matrix as a heat map")
    parts: list[Part] = [INTRODUCTION.format(**cltm), picture]
    parts += [Subheading("Raw gains in AUC"), _gains(cltm), *_variance(cltm)]
    parts += [Subheading("Diagnostics"), _diagnostics(cltm), Note(ABOUT_DIAGNOSTICS)]
    heading = "Cross-Lingual Transfer Matrix"
    return Chapter(heading, parts, cltm, _findings(cltm), csv=_csv(cltm), tex=_tex(cltm))


def _findings(cltm: Entry) -> list[str]:
    languages, unreliable = cltm["languages"], cltm["unreliable_rows"]
    if cltm["samplings"] < 2:
        return [f"The matrix has no intervals: {ONE_SAMPLING} whether any donor helps or harms."]
    sentences = []
    if unreliable:
        sentences.append(
            f"The matrix is unreliable for {some_of(unreliable, 10)}: doubling "
            "a target's own data gives no clear gain to compare donors with."
        )
    cells = {}
    for (i, target), (j, donor) in permutations(enumerate(languages), 2):
        if target not in unreliable:
            name = f"{donor} for {target} ({cltm['matrix'][i][j]:.2f})"
            cells[name] = cltm["lower"][i][j], cltm["upper"][i][j]
    verdicts = {
        "Donors that clearly help": [name for name, (low, _) in cells.items() if low > 0],
        "Donors that clearly harm": [name for name, (_, high) in cells.items() if high < 0],
        "Donors clearly worth less than the target's own data": [
            name for name, (_, high) in cells.items() if high < 1
        ],
        "No clear help or harm": [name for name, (low, high) in cells.items() if low <= 0 <= high],
    }
    sentences += (f"{verdict}: {some_of(each, 8)}." for verdict, each in verdicts.items() if each)
    if cells and all(low <= 1 <= high for low, high in cells.values()):
        sentences.append("No donor differs significantly from the target's own data.")
    return sentences


@styled()
def _heat_map(cltm: Entry) -> Figure:
    side = float(np.clip(1.6 + 0.85 * len(cltm["languages"]), 3.6, 11))
    figure = Figure((side + 0.9, side))
    axes = figure.subplots()
    image = draw_matrix(axes, cltm)
    figure.colorbar(image, shrink=0.75, extend="both", label="Donor's gain over self-gain")
    if cltm["unreliable_rows"]:
        figure.supxlabel(f"* unreliable: {why_unreliable(cltm)}", fontsize=8)
    return figure


def _gains(cltm: Entry) -> Table:
    rows = [["Target", "Base AUC", *(f"+ {donor}" for donor in cltm["languages"])]]
    for i, target in enumerate(cltm["languages"]):
        cells = zip(cltm["gains"][i], cltm["gains_lower"][i], cltm["gains_upper"][i], strict=True)
        shown = (with_bounds(gain, bounds, "+.3f") for gain, *bounds in cells)
        rows.append([target, number(cltm["base_auc"][i]), *shown])
    return rows


def _variance(cltm: Entry) -> list[Note]:
    variance, sentences = cltm["variance"], []
    if (width := variance["width"]) is not None:
        sentences.append(f"A typical gain's interval is {width:.2g} wide (root mean square).")
    if (share := variance["sampling_share"]) is not None:
        sentences.append(
            f"About {share:.0%} of a gain's variance lies between samplings, and {1 - share:.0%} "
            "between the seeds of one."
        )
    if (fewest := variance["samplings_of_one_seed"]) and fewest < cltm["runs"]:
        sentences.append(
            f"So {fewest} samplings, each with one seed of its own, should give intervals as "
            f"narrow as these {cltm['runs']} runs do."
        )
    return [Note(" ".join(sentences))] if sentences else []


def _diagnostics(cltm: Entry) -> Table:
    intervals = cltm["diagnostic_intervals"]
    shown = {name: bounds_or_too_few(bounds, ".3f") for name, bounds in intervals.items()}
    return [["Diagnostic", "Value", "95% interval"]] + [
        [title, number(cltm["diagnostics"][name]), shown.get(name, "")]
        for name, title in DIAGNOSTICS.items()
    ]


def _csv(cltm: Entry) -> pl.DataFrame:
    numbers = ("matrix", "lower", "upper", "gains", "gains_lower", "gains_upper")
    rows = [
        {"target": target, "donor": donor, "reliable": target not in cltm["unreliable_rows"]}
        | {key: cltm[key][i][j] for key in numbers}
        for i, target in enumerate(cltm["languages"])
        for j, donor in enumerate(cltm["languages"])
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _tex(cltm: Entry) -> tuple[Table, list[str]]:
    rows = [["Target", *cltm["languages"]]]
    for target, row in zip(cltm["languages"], cltm["matrix"], strict=True):
        rows.append([starred(target, cltm), *(number(value, ".2f") for value in row)])
    return rows, [f"* Unreliable: {why_unreliable(cltm)}."] if cltm["unreliable_rows"] else []

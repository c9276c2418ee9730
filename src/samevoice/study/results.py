"""Write a study's results: JSON, tables and figures for a paper, and one page with all of them."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from samevoice.crosslingual.distances import FEWEST_PAIRS_TO_CORRELATE, rank_correlation
from samevoice.io.storage import safe_name, write_json, write_text
from samevoice.io.tables import write_table
from samevoice.report.page import save_figure, write_page
from samevoice.report.text import Entry
from samevoice.study import findings, study_figures, study_tables

logger = logging.getLogger(__name__)

SHIFT_NOTES = (
    "Ranges are 95% intervals over speakers.",
    "Words or sittings may change with the language.",
)


@dataclass
class StudyResults:
    """An analysis that was not run stays empty."""

    title: str
    pivot: str = ""
    is_synthetic: bool = False
    settings: str = ""
    data_rows: list[list[str]] = field(default_factory=list)
    n_clips: int | None = None
    data_notes: list[str] = field(default_factory=list)
    interval: Entry = field(default_factory=dict)
    cltm: Entry = field(default_factory=dict)
    bilingual: dict[str, Entry] = field(default_factory=dict)
    shift: dict[str, Entry] = field(default_factory=dict)
    left_out: dict[str, str] | None = None

    def findings(self) -> list[str]:
        sentences = findings.about_cltm(self.cltm) if self.cltm else []
        for language in self.bilingual | self.shift:
            entries = self.bilingual.get(language), self.shift.get(language)
            sentences += findings.about_pair(self.pivot, language, *entries)
        sentences += (f"{name} is left out: {why}." for name, why in (self.left_out or {}).items())
        if self.interval:
            sentences += findings.about_interval(self.interval, self.n_clips)
        return sentences + self.data_notes


def publish(results: StudyResults, folder: Path, page_name: str) -> None:
    for name in ("interval", "cltm", "bilingual", "shift"):
        if content := getattr(results, name):
            write_json(folder / f"{name}.json", content)
    if results.left_out is not None:
        write_json(folder / "left_out.json", results.left_out)
    _write_tables(results, folder)
    figures = _figures(results)
    for name, figure in figures.items():
        if results.is_synthetic:
            figure.suptitle("Synthetic data", x=0.99, ha="right", size=8, color="#a05a00")
        save_figure(figure, folder / safe_name(name))
    write_page(
        folder / f"{page_name}.html",
        "study/templates/study.html",
        **vars(results),
        findings=results.findings(),
        figures=figures,
        tables=study_tables,
        correlations={
            key: rank_correlation(results.shift, key) for key in ("eer_change", "distance")
        },
        fewest_pairs=FEWEST_PAIRS_TO_CORRELATE,
    )
    for sentence in results.findings():
        logger.info("- %s", sentence)
    logger.info("The report is %s", folder / f"{page_name}.html")


def _write_tables(results: StudyResults, folder: Path) -> None:
    about_data = ["Synthetic data."] if results.is_synthetic else []
    if cltm := results.cltm:
        numbers = ("matrix", "lower", "upper", "gains", "gains_lower", "gains_upper")
        rows = [
            {"target": target, "donor": donor, "reliable": target not in cltm["unreliable_rows"]}
            | {key: cltm[key][i][j] for key in numbers}
            for i, target in enumerate(cltm["languages"])
            for j, donor in enumerate(cltm["languages"])
        ]
        write_table(folder / "cltm.csv", pl.DataFrame(rows, infer_schema_length=None))
        notes = study_tables.matrix_notes(cltm) + about_data
        write_text(folder / "cltm.tex", study_tables.latex(study_tables.matrix(cltm), notes))
    if results.shift:
        notes = [*SHIFT_NOTES, *about_data]
        write_text(
            folder / "shift.tex", study_tables.latex(study_tables.shifts(results.shift), notes)
        )


def _figures(results: StudyResults) -> dict[str, Figure]:
    figures = {}
    if results.interval:
        figures["interval"] = study_figures.learning_curves(results.interval)
    if results.cltm:
        figures["cltm"] = study_figures.heat_map(results.cltm)
    if results.bilingual:
        figures["bilingual"] = study_figures.enrolment_by_test(results.pivot, results.bilingual)
    for language, entry in results.bilingual.items():
        if "cltm" in entry:
            figures[f"cltm-{language}"] = study_figures.matrices_side_by_side(entry["cltm"])
    if results.shift:
        figures["shift"] = study_figures.shift_arrows(results.pivot, results.shift)
    return figures

"""A report as plain data: a chapter for each analysis, published as files and as one page."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl
from matplotlib.figure import Figure

from samevoice.io.storage import safe_name, write_json, write_text
from samevoice.io.tables import write_table
from samevoice.report.latex import latex
from samevoice.report.page import save_figure, write_page
from samevoice.report.text import Entry, Table

logger = logging.getLogger(__name__)


class Note(NamedTuple):
    note: str


class Subheading(NamedTuple):
    subheading: str


class Code(NamedTuple):
    code: str


class Picture(NamedTuple):
    """It is also saved beside the page, as `name`.png and `name`.pdf."""

    name: str
    figure: Figure
    description: str


# Plain text is a paragraph.
Part = str | Note | Subheading | Code | Table | Picture


@dataclass(frozen=True)
class Chapter:
    """`result` is saved as JSON, `csv` as CSV, and `tex`, a table and its notes, as LaTeX.

    The first findings of all chapters about one of their `subjects` are told together. An
    appendix comes after the other chapters, on the page and among the findings.
    """

    heading: str
    parts: Sequence[Part]
    result: Entry = field(default_factory=dict)
    findings: Sequence[str] = ()
    subjects: Mapping[str, list[str]] = field(default_factory=dict)
    csv: pl.DataFrame | None = None
    tex: tuple[Table, list[str]] | None = None
    is_appendix: bool = False


@dataclass(frozen=True)
class Report:
    """`chapters` are named as their files are. `left_out` says why a language is in no pair."""

    title: str
    chapters: dict[str, Chapter]
    left_out: dict[str, str] | None = None
    notes: Sequence[str] = ()
    is_synthetic: bool = False
    settings: str = ""

    def findings(self) -> list[str]:
        chapters = self.chapters.values()
        sentences = [text for each in chapters if not each.is_appendix for text in each.findings]
        for subject in dict.fromkeys(subject for each in chapters for subject in each.subjects):
            told = [each.subjects[subject] for each in chapters if subject in each.subjects]
            sentences.append(f"{subject}: {' '.join(texts[0] for texts in told)}")
            sentences += (f"{subject}: {text}" for texts in told for text in texts[1:])
        sentences += (f"{name} is left out: {why}." for name, why in (self.left_out or {}).items())
        sentences += (text for each in chapters if each.is_appendix for text in each.findings)
        return [*sentences, *self.notes]

    def publish(self, folder: Path, page_name: str) -> None:
        for name, chapter in self.chapters.items():
            self._write_files(chapter, folder, name)
        if self.left_out is not None:
            write_json(folder / "left_out.json", self.left_out)
        page, findings = folder / f"{page_name}.html", self.findings()
        write_page(page, "report/templates/chapters.html", **vars(self), findings=findings)
        for sentence in findings:
            logger.info("- %s", sentence)
        logger.info("The report is %s", page)

    def _write_files(self, chapter: Chapter, folder: Path, name: str) -> None:
        if chapter.result:
            write_json(folder / f"{name}.json", chapter.result)
        if chapter.csv is not None:
            write_table(folder / f"{name}.csv", chapter.csv)
        if chapter.tex:
            table, notes = chapter.tex
            about_data = ["Synthetic data."] if self.is_synthetic else []
            write_text(folder / f"{name}.tex", latex(table, notes + about_data))
        for part in chapter.parts:
            if isinstance(part, Picture):
                if self.is_synthetic:
                    part.figure.suptitle(
                        "Synthetic data", x=0.99, ha="right", size=8, color="#a05a00"
                    )
                save_figure(part.figure, folder / safe_name(part.name))

"""The same speakers in two languages, and the pair's transfer matrix when they are tested."""

from matplotlib.figure import Figure

from samevoice.crosslingual.cltm import Gains, side_by_side
from samevoice.report.bilingual import bilingual_chapter
from samevoice.report.chapters import Chapter, Note, Part, Picture
from samevoice.report.matrix import draw_matrix, why_unreliable
from samevoice.report.page import panels, styled
from samevoice.report.text import DIAGNOSTICS, Entry, Table, number, with_interval
from samevoice.report.uncertainty import ONE_SAMPLING, with_bounds
from samevoice.scoring.bootstrap import excludes_zero
from samevoice.study.analysis import Analysis, TrainedStudy
from samevoice.study.design import Cell, Design

ABOUT_CHANGES = (
    "Both matrices come from the same models, so the change reflects who is tested. What remains "
    "holds the language, and also the training speakers and their channels."
)
DESCRIPTION = "The pair's transfer matrix on standard and on bilingual speakers"


class SameSpeakers(Analysis):
    needs_bilinguals = True

    def cells(self, design: Design) -> list[Cell]:
        return [cell for name in design.pairs for cell in design.matrix_cells([design.pivot, name])]

    def chapter(self, study: TrainedStudy) -> Chapter:
        result, more = {}, {}
        for pair in study.pairs:
            language, languages = pair.language, [pair.pivot, pair.language]
            standard, same = (
                Gains.of(study.cells.runs(languages, who)) for who in (None, language)
            )
            both = side_by_side(standard, same, study.design.settings.language_families)
            result[language] = pair.verification() | {"cltm": both}
            pair.save_trials(study.folder.lists)
            picture = Picture(f"cltm-{language}", _matrices(both), DESCRIPTION)
            parts: list[Part] = [picture, _changes(both), Note(ABOUT_CHANGES)]
            more[language] = _fixed_speakers(both), parts
        return bilingual_chapter(study.design.pivot, result, more)


def _fixed_speakers(both: Entry) -> str:
    changes = both["change"]
    if both["standard"]["samplings"] < 2:
        return f"Between the standard and the bilingual matrix, {ONE_SAMPLING} any difference."
    if any(change["interval"] is None for change in changes.values()):
        return "A self-gain is unclear, so the standard and bilingual matrices cannot be compared."
    moved = [
        f"{DIAGNOSTICS[name]} by {with_interval(change['value'], change['interval'], '+.2f')}"
        for name, change in changes.items()
        if excludes_zero(change["interval"])
    ]
    start = "Testing the same speakers in both languages changes"
    return f"{start} {' and '.join(moved) or 'no diagnostic of the transfer matrix significantly'}."


def _changes(both: Entry) -> Table:
    return [["Diagnostic", "Standard speakers", "Bilingual speakers", "Change"]] + [
        [
            DIAGNOSTICS[name],
            *(number(both[who]["diagnostics"][name]) for who in ("standard", "bilingual")),
            with_bounds(change["value"], change["interval"], "+.3f"),
        ]
        for name, change in both["change"].items()
    ]


@styled()
def _matrices(both: Entry) -> Figure:
    figure, grid = panels(2, 3.1, 3.1)
    for axes, who in zip(grid, ("standard", "bilingual"), strict=True):
        draw_matrix(axes, both[who])
        axes.set_title(f"{who.capitalize()} speakers", pad=16)
    if both["standard"]["unreliable_rows"] or both["bilingual"]["unreliable_rows"]:
        figure.supxlabel(f"* unreliable: {why_unreliable(both['standard'])}", fontsize=8)
    return figure

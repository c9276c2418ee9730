"""How far speakers move between languages, as the pivot's models hear them."""

from samevoice.report.chapters import Chapter
from samevoice.report.shift import shift_chapter
from samevoice.study.analysis import Analysis, TrainedStudy
from samevoice.study.design import Cell, Design


class CentroidShift(Analysis):
    needs_bilinguals = True

    def cells(self, design: Design) -> list[Cell]:
        return design.pivot_cells() if design.pairs else []

    def chapter(self, study: TrainedStudy) -> Chapter:
        shifts = {pair.language: pair.shift() for pair in study.pairs}
        return shift_chapter(study.design.pivot, shifts)

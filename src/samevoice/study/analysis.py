"""What an analysis is given, and what it must say."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from samevoice.crosslingual.pair import Pair
from samevoice.report.chapters import Chapter
from samevoice.study.design import Cell, Design, EvalSet
from samevoice.vectors import Vectors

if TYPE_CHECKING:  # `cltm --runs` imports no torch.
    from samevoice.study.cells import Cells


class TrainedStudy:
    def __init__(self, cells: "Cells", distances: dict[str, float]) -> None:
        self.cells, self.design, self.folder = cells, cells.design, cells.at
        self.pairs = [self._pair(name, distances.get(name)) for name in self.design.pairs]

    def _pair(self, language: str, distance: float | None) -> Pair:
        """The bilinguals of one language, as each model of the pivot alone hears them."""
        design, settings = self.design, self.design.settings
        sides = [EvalSet(design.pivot, language), EvalSet(language, language)]
        clips = pl.concat(design.test_sets[side] for side in sides)

        def models() -> Iterator[Vectors]:
            for cell in design.pivot_cells():
                yield np.vstack([self.cells.vectors(cell, side) for side in sides])

        rows, seed = np.arange(len(clips)), settings.split_seed
        return Pair(design.pivot, language, clips, rows, models, distance, settings.p_target, seed)


class Analysis(ABC):
    """One that `needs_bilinguals` is left out of a study without any."""

    needs_bilinguals = False
    needs_curves = False

    @abstractmethod
    def cells(self, design: Design) -> list[Cell]:
        """The models that it reads. Each is trained once, whichever analyses ask for it."""

    @abstractmethod
    def chapter(self, study: TrainedStudy) -> Chapter:
        """Its result, findings, figures and section of the report."""

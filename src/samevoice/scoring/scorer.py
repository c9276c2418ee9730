"""The one form that every adapted back end takes: a linear map, then a weighted cosine."""

from dataclasses import dataclass, replace

import numpy as np

from samevoice.scoring.cosine import products
from samevoice.trials import Rows, Scores
from samevoice.vectors import Vectors, unit


@dataclass(frozen=True)
class Comparison:
    """Unit vectors a and b score `sum(cross * a * b + own * (a**2 + b**2)) + offset`."""

    cross: Vectors
    own: Vectors
    offset: float = 0.0

    @classmethod
    def cosine(cls, size: int) -> "Comparison":
        return cls(np.ones(size, np.float32), np.zeros(size, np.float32))

    def of_pairs(self, directions: Vectors, enrol: Rows, test: Rows) -> Scores:
        alone = self._alone(directions)
        shared = products(directions * np.sqrt(self.cross), enrol, test)
        return shared + (alone[enrol] + alone[test])

    def of_all(self, directions: Vectors, others: Vectors) -> Scores:
        """A row for each of `directions`, and a column for each of `others`."""
        scores = (directions * self.cross) @ others.T
        scores += self._alone(directions)[:, None]
        scores += self._alone(others)
        return scores

    def _alone(self, directions: Vectors) -> Scores:
        return np.einsum("ij,ij,j->i", directions, directions, self.own) + self.offset / 2


@dataclass(frozen=True)
class Scorer:
    """Compares `unit((unit(embedding) - centre) @ matrix)` of the two sides."""

    centre: Vectors
    matrix: Vectors
    comparison: Comparison

    @classmethod
    def cosine(cls, size: int) -> "Scorer":
        return cls(
            np.zeros(size, np.float32), np.eye(size, dtype=np.float32), Comparison.cosine(size)
        )

    def directions(self, vectors: Vectors) -> Vectors:
        return unit((unit(vectors) - self.centre) @ self.matrix)

    def scores(self, vectors: Vectors, enrol: Rows, test: Rows) -> Scores:
        """`enrol` and `test` are rows of `vectors`."""
        return self.comparison.of_pairs(self.directions(vectors), enrol, test)

    def rescaled(self, slope: float, shift: float) -> "Scorer":
        """The scorer of `slope * score + shift`, for a positive slope."""
        old = self.comparison
        new = Comparison(slope * old.cross, slope * old.own, slope * old.offset + shift)
        return replace(self, comparison=new)

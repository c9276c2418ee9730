"""Mean subtraction: remove what all voices share."""

from dataclasses import dataclass
from typing import Self

from samevoice.scoring.step import FittingData, Step
from samevoice.vectors import Vectors, unit


@dataclass(frozen=True)
class MeanSubtraction(Step):
    centre: Vectors

    title = "mean subtraction"
    needs_cohort = True

    @classmethod
    def fit(cls, data: FittingData) -> Self:
        return cls(data.cohort.mean(axis=0))

    def transform(self, vectors: Vectors) -> Vectors:
        return unit(vectors) - self.centre

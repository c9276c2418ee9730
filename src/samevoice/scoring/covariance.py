"""The steps that learn how one speaker's clips vary: WCCN and PLDA."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from samevoice.errors import UserError
from samevoice.scoring.candidates import PLDA, WCCN, Candidate
from samevoice.scoring.scorer import Scorer
from samevoice.scoring.selection import Selection, voices_of
from samevoice.scoring.step import FittingData, Scored, Step
from samevoice.vectors import Vectors

GROUPS = 5


@dataclass(frozen=True)
class _CovarianceStep(Step):
    """Its shrinkage is chosen by cross-validation over the development speakers."""

    scorer: Scorer

    candidates: ClassVar[Sequence[Candidate]]
    needs_development = True

    @classmethod
    def fit(cls, data: FittingData) -> Self:
        development = data.development
        if (speakers := development.embeddings.column("spk_id")) is None:
            raise UserError(f"{cls.title} needs each development clip's speaker; give a manifest.")
        if not 1 < speakers.n_unique() < len(speakers):
            raise UserError(f"{cls.title} needs several development speakers with several clips.")
        voices = voices_of(development.embeddings.clips)
        return cls(Selection(voices, development.vectors, cls.candidates, GROUPS).best())

    def transform(self, vectors: Vectors) -> Vectors:
        return self.scorer.directions(vectors)


class WithinClassNormalisation(_CovarianceStep):
    title = "WCCN"
    candidates = WCCN


class Plda(_CovarianceStep):
    title = "PLDA"
    candidates = PLDA

    def rescore(self, scored: Scored) -> Scored:
        vectors, comparison = self.transform(scored.vectors), self.scorer.comparison
        scores = comparison.of_pairs(vectors, scored.trials.enrol, scored.trials.test)
        return replace(scored, vectors=vectors, scores=scores, comparison=comparison)

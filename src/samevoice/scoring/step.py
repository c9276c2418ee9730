"""What every back-end step is: fitted on other speakers, then applied to a trial list."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import ClassVar, Self

from samevoice.config.back_ends import STEPS
from samevoice.embeddings import Embeddings
from samevoice.errors import UserError, suggestion
from samevoice.scoring.cosine import cosine_scores
from samevoice.scoring.scorer import Comparison
from samevoice.trials import Scores, Trials, find_rows
from samevoice.vectors import Vectors


@dataclass(frozen=True)
class Scored:
    """A trial list, as the steps so far have left it.

    `embeddings` (as given), `vectors` (as transformed) and `cohort_means` have a row for each of
    `trials.ids`. `terms` are what a calibration has weighed to give `scores`, if one has.
    `comparison` is how two vectors are scored, if not by their cosine.
    """

    trials: Trials
    embeddings: Embeddings
    vectors: Vectors
    scores: Scores
    cohort_means: Scores | None = None
    terms: tuple[Scores, ...] = ()
    comparison: Comparison | None = None

    @classmethod
    def by_cosine(cls, trials: Trials, embeddings: Embeddings, name: str) -> "Scored":
        trials = trials.compact()
        used = embeddings.take(find_rows(trials.ids, embeddings.ids, name))
        return cls(trials, used, used.vectors, cosine_scores(used.vectors, trials))


@dataclass(frozen=True)
class FittingData:
    """Other speakers than those scored, as the steps so far have left them."""

    impostors: Vectors | None = None
    top_k: int = 300
    listed: Scored | None = None

    @property
    def cohort(self) -> Vectors:
        if self.impostors is None:
            raise UserError("There is no cohort to fit it on.")
        return self.impostors

    @property
    def development(self) -> Scored:
        if self.listed is None:
            raise UserError("There are no development speakers to fit it on.")
        return self.listed

    def after(self, step: "Step") -> "FittingData":
        impostors = None if self.impostors is None else step.transform(self.impostors)
        listed = None if self.listed is None else step.rescore(self.listed)
        return FittingData(impostors, self.top_k, listed)


class Step(ABC):
    """A step is a frozen dataclass of the few arrays that `fit` found.

    One that moves embeddings overrides `transform`, and one that changes scores, `rescore`.
    """

    title: ClassVar[str]
    needs_cohort: ClassVar[bool] = False
    needs_development: ClassVar[bool] = False
    # Whether its scores are log-likelihood ratios.
    calibrates: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(cls, data: FittingData) -> Self:
        """Raises `UserError` where the data cannot fit this step."""

    def transform(self, vectors: Vectors) -> Vectors:
        """(clips, size) in, (clips, any size) out."""
        return vectors

    def rescore(self, scored: Scored) -> Scored:
        vectors = self.transform(scored.vectors)
        return replace(scored, vectors=vectors, scores=cosine_scores(vectors, scored.trials))


def steps_named(names: Collection[str]) -> dict[str, type[Step]]:
    """The steps in the order in which they run. `cosine`, which always runs, may be named too.

    >>> [step.title for step in steps_named(["asnorm", "mean"]).values()]
    ['mean subtraction', 'AS-norm']
    """
    known = ("cosine", *STEPS)
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or f" Choose from {', '.join(known)}."
            raise UserError(f"There is no back end '{name}'.{hint}")
    return {name: resolve_name(place) for name, place in STEPS.items() if name in names}

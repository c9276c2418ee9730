"""Which weights a training hands back: the planned ones, unless others are clearly better.

A few validation speakers rank near-equal models at random, so the lowest EER alone is no reason.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from samevoice.io.weights import Weights
from samevoice.scoring import Roc, Speakers
from samevoice.scoring.bootstrap import eer_replicates
from samevoice.trials import Labels, Scores

FALSE_SWITCH_RATE = 0.05


@dataclass(frozen=True)
class Validation:
    """One model's scores on the validation trials."""

    scores: Scores
    is_target: Labels
    speakers: Speakers

    @cached_property
    def roc(self) -> Roc:
        return Roc.of(self.scores, self.is_target)

    def clearly_beats(self, other: "Validation", best_of: int = 1) -> bool:
        """A one-sided paired z test of the EERs, with Bonferroni's correction for `best_of`.

        The standard error comes from resampling the speakers, the same ones for both models.
        With few speakers that overstates it, so a t quantile on top would miss spoilt models.
        """
        gains = other._resampled_eers() - self._resampled_eers()
        least_gain = np.nanstd(gains) * NormalDist().inv_cdf(1 - FALSE_SWITCH_RATE / best_of)
        return bool(other.roc.eer - self.roc.eer > least_gain)

    def _resampled_eers(self) -> np.ndarray:
        return eer_replicates(self.scores, self.is_target, self.speakers, self.roc)


@dataclass(frozen=True)
class Candidate:
    """The mean weights of `epochs`, picked by their validation EER from `best_of` sets."""

    name: str
    epochs: list[int]
    weights: Weights
    best_of: int = 1


def choose(
    planned: Candidate, rivals: Sequence[Candidate], validate: Callable[[Candidate], Validation]
) -> tuple[Candidate, str]:
    """The candidate to keep, and a sentence that says why."""
    standard = validate(planned)
    speakers = f"{standard.speakers.count} validation speakers"
    results = [(rival, validate(rival)) for rival in rivals]
    for rival, result in sorted(results, key=lambda pair: pair[1].roc.eer):
        if result.clearly_beats(standard, rival.best_of):
            return rival, (
                f"Training kept {rival.name}: its EER on {speakers}, {result.roc.eer:.2%}, is "
                f"clearly below the {standard.roc.eer:.2%} of {planned.name}."
            )
    return planned, (
        f"Training kept {planned.name}: on {speakers}, neither another epoch nor the weights "
        "that it started from did clearly better."
    )

"""Intervals for the EER that resample speakers, since one speaker's trials are not independent.

A speaker drawn k times weighs k in their target trials, and a non-target trial weighs the product
of its two speakers' draws. Scores are binned finely around the EER, so that one sparse product a
bin counts the errors of all replicates.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from samevoice.embeddings import numbered
from samevoice.scoring.roc import Roc, as_scores_and_labels, crossing
from samevoice.trials import Labels, Rows, Scores, Trials, find_rows

REPLICATES = 1000
WEIGHTS_AT_ONCE = 20_000_000
# Bin edges, as miss rate minus false-alarm rate in units of the EER.
EDGES = np.sinh(np.linspace(-6, 6, 97)) / 20


@dataclass(frozen=True)
class Speakers:
    """The speaker on each side of each trial, numbered from 0 to `count`."""

    enrol: Rows
    test: Rows
    count: int

    @classmethod
    def of(cls, trials: Trials, names: pl.Series) -> "Speakers":
        """`names` has the speaker of each of `trials.ids`."""
        numbers = numbered(names)
        return cls(numbers[trials.enrol], numbers[trials.test], int(numbers.max()) + 1)

    @classmethod
    def among(cls, trials: Trials, clips: pl.DataFrame) -> "Speakers":
        """`clips` has the `ID` and `spk_id` of every clip of the trials, in any order."""
        rows = find_rows(trials.ids, clips["ID"], "the labelled clips")
        return cls.of(trials, clips["spk_id"].gather(rows))

    def where(self, keep: Labels) -> "Speakers":
        """Some of the trials. Their replicates stay paired with those of the others."""
        return Speakers(self.enrol[keep], self.test[keep], self.count)


def eer_replicates(
    scores: Scores, is_target: Labels, speakers: Speakers, roc: Roc | None = None
) -> NDArray[np.floating]:
    """The EER of each resampling. Lists over the same speakers get the same resamplings."""
    roc = roc or Roc.of(scores, is_target)
    scale = max(roc.eer, 1 / len(scores))
    points = np.searchsorted(roc.miss - roc.false_alarm, EDGES * scale)
    points = np.append(points, points[len(points) // 2] - 1).clip(0, len(roc.miss) - 1)
    edges = np.unique(roc.thresholds[points])
    bins = np.searchsorted(edges, scores, side="right")

    size, bin_count = speakers.count, len(edges) + 1
    targets = _counts(bins[is_target], speakers.enrol[is_target], (bin_count, size))
    others = ~is_target
    bin_and_enrol = bins[others] * size + speakers.enrol[others]
    pairs = _counts(bin_and_enrol, speakers.test[others], (bin_count * size, size))

    rng = np.random.default_rng(0)
    eers = []
    at_once = max(1, WEIGHTS_AT_ONCE // size)
    for done in range(0, REPLICATES, at_once):
        draws = rng.multinomial(size, np.full(size, 1 / size), min(at_once, REPLICATES - done))
        weights = np.ascontiguousarray(draws.T, np.float32)
        masses = [
            _pair_mass(pairs[start : start + size], weights)
            for start in range(0, pairs.shape[0], size)
        ]
        eers.append(_binned_eer(targets @ weights, np.array(masses)))
    return np.concatenate(eers)


def _counts(rows: Rows, columns: Rows, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


def _pair_mass(pairs: csr_array, weights: NDArray) -> NDArray:
    present = np.flatnonzero(np.diff(pairs.indptr))
    return np.einsum("sr,sr->r", pairs[present] @ weights, weights[present])


def _binned_eer(targets: NDArray, others: NDArray) -> NDArray:
    """NaN for a replicate that lacks one kind of trial."""
    missed, rejected = (
        np.pad(mass.cumsum(axis=0, dtype=float), ((1, 0), (0, 0))) for mass in (targets, others)
    )
    with np.errstate(invalid="ignore"):
        return crossing(missed / missed[-1], 1 - rejected / rejected[-1])


def interval(replicates: NDArray[np.floating]) -> list[float] | None:
    """The middle 95%; None when the speakers are so few that many resamplings lack trials."""
    defined = replicates[np.isfinite(replicates)]
    if len(defined) < 0.95 * len(replicates):
        return None
    return np.quantile(defined, [0.025, 0.975]).tolist()


def compare(
    first: ArrayLike, second: ArrayLike, is_target: ArrayLike, speakers: Speakers
) -> dict[str, Any]:
    """Whether two systems differ on the same trials: the first's EER minus the second's.

    Scores and labels have shape (trials,). The difference and its 95% interval are fractions.

    >>> enrol, test = np.indices((20, 20)).reshape(2, -1)
    >>> perfect, guessing = 1.0 * (enrol == test), np.zeros(400)
    >>> result = compare(guessing, perfect, enrol == test, Speakers(enrol, test, 20))
    >>> result["eer_difference"], result["differs"]
    (0.5, True)
    """
    systems = [as_scores_and_labels(scores, is_target) for scores in (first, second)]
    one, other = (eer_replicates(*system, speakers) for system in systems)
    bounds = interval(one - other)
    return {
        "eer_difference": Roc.of(*systems[0]).eer - Roc.of(*systems[1]).eer,
        "interval": bounds,
        "differs": excludes_zero(bounds),
    }


def excludes_zero(bounds: list[float] | None) -> bool:
    return bounds is not None and (bounds[0] > 0 or bounds[1] < 0)

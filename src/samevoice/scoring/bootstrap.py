"""Intervals for the EER that resample speakers, since one speaker's trials are not independent.

A speaker drawn k times weighs k in their target trials, and a non-target trial weighs the product
of its two speakers' draws. Scores are binned finely around the EER, so that one sparse product a
bin counts the errors of all replicates.
"""

import functools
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
# With fewer, even a change in every speaker, all one way, has a chance of over 5%.
FEWEST_SPEAKERS = 6
WEIGHTS_AT_ONCE = 20_000_000
# Rows of the sparse product that are taken together, so that few speakers cost few calls.
ROWS_AT_ONCE = 1000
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

    def compact(self) -> "Speakers":
        """Without the speakers who are in none of these trials."""
        is_used = np.zeros(self.count, bool)
        is_used[self.enrol] = is_used[self.test] = True
        numbers = np.cumsum(is_used, dtype=np.int32) - 1
        return Speakers(numbers[self.enrol], numbers[self.test], int(is_used.sum()))


def eer_replicates(
    scores: Scores, is_target: Labels, speakers: Speakers, roc: Roc | None = None
) -> NDArray[np.floating]:
    """The EER of each resampling. Lists over the same speakers get the same resamplings."""
    roc = roc or Roc.of(scores, is_target)
    scale = max(roc.eer, 1 / len(scores))
    points = np.searchsorted(roc.miss - roc.false_alarm, EDGES * scale)
    points = np.append(points, points[len(points) // 2] - 1).clip(0, len(roc.miss) - 1)
    edges = np.unique(roc.thresholds[points])
    with np.errstate(invalid="ignore"):
        return crossing(*error_replicates(scores, is_target, speakers, edges))


def error_replicates(
    scores: Scores, is_target: Labels, speakers: Speakers, thresholds: NDArray
) -> tuple[NDArray, NDArray]:
    """Miss and false-alarm rates, as (points, replicates), NaN where a kind of trial is lacking.

    The points are accepting all trials, each of the rising `thresholds`, and accepting none.
    """
    bins, bin_count = np.searchsorted(thresholds, scores, side="right"), len(thresholds) + 1
    size, others = speakers.count, ~is_target
    targets = _counts(bins[is_target], speakers.enrol[is_target], (bin_count, size))
    bin_and_enrol = bins[others] * size + speakers.enrol[others]
    pairs = _counts(bin_and_enrol, speakers.test[others], (bin_count * size, size))
    masses = [(targets @ weights, _pair_masses(pairs, weights)) for weights in _weights(size)]
    missed, rejected = (_cumulative_share(np.hstack(parts)) for parts in zip(*masses, strict=True))
    return missed, 1 - rejected


@functools.lru_cache(maxsize=1)
def _weights(size: int) -> list[NDArray]:
    """How often each speaker is drawn, in blocks of (speakers, replicates)."""
    rng, at_once = np.random.default_rng(0), max(1, WEIGHTS_AT_ONCE // size)
    counts = (min(at_once, REPLICATES - done) for done in range(0, REPLICATES, at_once))
    draws = (rng.multinomial(size, np.full(size, 1 / size), count) for count in counts)
    return [np.ascontiguousarray(block.T, np.float32) for block in draws]


def _counts(rows: Rows, columns: Rows, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


def _pair_masses(pairs: csr_array, weights: NDArray) -> NDArray:
    """The weight of each bin's non-target trials, as (bins, replicates)."""
    step = len(weights) * max(1, ROWS_AT_ONCE // len(weights))
    blocks = (pairs[start : start + step] @ weights for start in range(0, pairs.shape[0], step))
    by_bin = (block.reshape(-1, *weights.shape) for block in blocks)
    return np.vstack([np.einsum("bsr,sr->br", block, weights) for block in by_bin])


def _cumulative_share(masses: NDArray) -> NDArray:
    below = np.pad(masses.cumsum(axis=0, dtype=float), ((1, 0), (0, 0)))
    with np.errstate(invalid="ignore"):
        return below / below[-1]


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

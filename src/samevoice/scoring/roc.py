"""The ROC curve, found by sorting, and the figures that are read off it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samevoice.errors import UserError
from samevoice.trials import Labels, Scores, require_both_classes


def as_scores_and_labels(scores: ArrayLike, is_target: ArrayLike) -> tuple[Scores, Labels]:
    values, labels = np.asarray(scores), np.asarray(is_target)
    if values.ndim != 1 or values.shape != labels.shape:
        raise UserError(f"There are {values.size:,} scores for {labels.size:,} labels.")
    if not np.isfinite(values).all():
        raise UserError(f"{np.count_nonzero(~np.isfinite(values)):,} scores are NaN or infinite.")
    if labels.dtype != bool and not np.isin(labels, (0, 1)).all():
        raise UserError("Labels must be 1 or True for a target trial, and 0 or False otherwise.")
    require_both_classes(labels.astype(bool, copy=False), "The trial list")
    return values, labels.astype(bool, copy=False)


@dataclass(frozen=True)
class Roc:
    """Error rates when scores of at least each threshold are accepted. Tied scores move together.

    >>> roc = Roc.of([0.9, 0.4, 0.4, 0.1], [True, True, False, False])
    >>> roc.eer, roc.auc
    (0.25, 0.875)
    """

    thresholds: NDArray[np.floating]
    miss: NDArray[np.floating]
    false_alarm: NDArray[np.floating]

    @classmethod
    def of(cls, scores: ArrayLike, is_target: ArrayLike) -> "Roc":
        values, labels = as_scores_and_labels(scores, is_target)
        targets, others = np.sort(values[labels]), np.sort(values[~labels])
        thresholds = np.append(np.unique(values).astype(float), np.inf)
        miss = np.searchsorted(targets, thresholds) / len(targets)
        return cls(thresholds, miss, 1 - np.searchsorted(others, thresholds) / len(others))

    @property
    def eer(self) -> float:
        return float(crossing(self.miss, self.false_alarm))

    @property
    def eer_threshold(self) -> float:
        """Half way between the two scores where misses overtake false alarms."""
        above = int(np.argmax(self.miss >= self.false_alarm))
        finite = self.thresholds[:-1]
        return float(finite[above - 1 : above + 1].mean())

    @property
    def auc(self) -> float:
        return float(-np.trapezoid(1 - self.miss, self.false_alarm))

    def min_dcf(self, p_target: float) -> float:
        return float(detection_cost(self.miss, self.false_alarm, p_target).min())

    def actual_dcf(self, p_target: float) -> float:
        """The cost of Bayes decisions, for scores that are log-likelihood ratios."""
        point = np.searchsorted(self.thresholds, np.log((1 - p_target) / p_target))
        return float(detection_cost(self.miss[point], self.false_alarm[point], p_target))


def detection_cost(miss: NDArray, false_alarm: NDArray, p_target: float) -> NDArray:
    """With unit costs, scaled so that the better of always and never accepting costs 1."""
    if not 0 < p_target < 1:
        raise UserError(f"p_target must lie between 0 and 1, not {p_target}.")
    return (p_target * miss + (1 - p_target) * false_alarm) / min(p_target, 1 - p_target)


def crossing(miss: NDArray, false_alarm: NDArray) -> NDArray:
    """Where the straight line between neighbouring points has equal rates, along the first axis."""
    after = np.argmax(miss >= false_alarm, axis=0)[None]
    (miss_0, miss_1), (alarm_0, alarm_1) = (
        [np.take_along_axis(rate, point, axis=0)[0] for point in (after - 1, after)]
        for rate in (miss, false_alarm)
    )
    gap_0, gap_1 = alarm_0 - miss_0, miss_1 - alarm_1
    return miss_0 + (miss_1 - miss_0) * gap_0 / (gap_0 + gap_1)

"""The result object: every figure for one list of scores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from samevoice.scoring.bootstrap import Speakers, eer_replicates, interval
from samevoice.scoring.roc import Roc, as_scores_and_labels
from samevoice.trials import Labels, Scores

Result = dict[str, Any]


def evaluate(
    scores: ArrayLike,
    is_target: ArrayLike,
    speakers: Speakers | None = None,
    p_target: float = 0.01,
    calibrated: bool = False,
) -> Result:
    """EER, AUC and minDCF as fractions. With `speakers`, a 95% interval for the EER.

    >>> result = evaluate([2.0, 1.0, 0.0, -1.0], [1, 0, 1, 0])
    >>> result["eer"], result["auc"], result["eer_interval"]
    (0.5, 0.75, None)
    """
    values, labels = as_scores_and_labels(scores, is_target)
    roc = Roc.of(values, labels)
    bounds = None if speakers is None else interval(eer_replicates(values, labels, speakers, roc))
    result: Result = {
        "eer": roc.eer,
        "eer_interval": bounds,
        "auc": roc.auc,
        "min_dcf": roc.min_dcf(p_target),
        "p_target": p_target,
        "n_target": int(labels.sum()),
        "n_nontarget": int((~labels).sum()),
    }
    if calibrated:
        result |= {"actual_dcf": roc.actual_dcf(p_target), "cllr": cllr(values, labels)}
    return result


def cllr(log_ratios: Scores, is_target: Labels) -> float:
    """The cost of log-likelihood ratios in bits: 0 is perfect, and 1 is knowing nothing."""
    costs = trial_costs(log_ratios, is_target)
    return float(costs[is_target].mean() + costs[~is_target].mean()) / 2


def trial_costs(log_ratios: Scores, is_target: Labels) -> Scores:
    """Each trial's cost in bits."""
    against_truth = np.where(is_target, -log_ratios, log_ratios)
    return np.logaddexp(0, against_truth, dtype=float) / np.log(2)

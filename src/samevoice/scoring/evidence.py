"""Whether scores are clearly better than others, allowing for the luck of the speakers.

The measure is Cllr. Every trial adds to it, where only those near one threshold decide the EER,
so a few dozen speakers can show a gain in it.
"""

from dataclasses import dataclass

import numpy as np

from samevoice.scoring.bootstrap import Speakers
from samevoice.scoring.calibration import Calibration
from samevoice.scoring.metrics import trial_costs
from samevoice.scoring.roc import Roc
from samevoice.trials import Labels, Scores, require_both_classes

# In bits. Where both systems separate the trials fully, smaller changes are only rounding.
SMALLEST_GAIN = 1e-3


@dataclass(frozen=True)
class Finding:
    helps: bool
    reason: str


def separates_better(
    scores: Scores, reference: Scores, is_target: Labels, speakers: Speakers
) -> Finding:
    """Whether Cllr is clearly lower with both at their best scale, and the EER is no higher."""
    new, old = (
        trial_costs(Calibration.fit([each], is_target)([each]), is_target)
        for each in (scores, reference)
    )
    change, margin = mean_and_margin(new - old, is_target, speakers)
    eer_change = Roc.of(scores, is_target).eer - Roc.of(reference, is_target).eer
    helps = change + margin < 0 and change < -SMALLEST_GAIN and eer_change <= 0
    return Finding(
        helps,
        f"The development speakers show {'a' if helps else 'no'} clear gain: "
        f"EER {100 * eer_change:+.2f} points, and Cllr {change:+.3f} bits "
        f"({change - margin:+.3f} to {change + margin:+.3f}).",
    )


def informs(log_ratios: Scores, is_target: Labels, speakers: Speakers) -> Finding:
    """Whether the ratios, as they stand, clearly cost less than the 1 bit of knowing nothing."""
    cost, margin = mean_and_margin(trial_costs(log_ratios, is_target), is_target, speakers)
    return Finding(
        cost + margin < 1,
        f"Only the scale is fitted, which moves no EER and gives a Cllr of {cost:.2f} bits "
        "on development speakers.",
    )


def mean_and_margin(values: Scores, is_target: Labels, speakers: Speakers) -> tuple[float, float]:
    """The mean of the two classes' means, and half its 95% t interval over speakers."""
    from scipy.special import stdtrit

    require_both_classes(is_target, "The development list")
    targets, others = values[is_target], values[~is_target]
    target_pulls, other_pulls = ((each - each.mean()) / len(each) / 2 for each in (targets, others))
    pulls = np.bincount(speakers.enrol[is_target], target_pulls, speakers.count)
    for side in (speakers.enrol, speakers.test):
        pulls += np.bincount(side[~is_target], other_pulls, speakers.count)
    count = max(2, len(np.unique(speakers.enrol[is_target])))
    standard_error = np.sqrt(pulls @ pulls * count / (count - 1))
    mean = (targets.mean() + others.mean()) / 2
    return float(mean), float(stdtrit(count - 1, 0.975) * standard_error)

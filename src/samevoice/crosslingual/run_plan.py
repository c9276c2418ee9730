"""The rule that turns a pilot into a number of runs.

It reads only how the pilot's gains vary, never how large they are, and it decides once.
"""

from dataclasses import dataclass

from samevoice.crosslingual.variance import MOST_SAMPLINGS, Variance
from samevoice.errors import UserError

PUBLISHED_SAMPLINGS, PUBLISHED_SEEDS = 20, 5
PUBLISHED_RUNS = PUBLISHED_SAMPLINGS * PUBLISHED_SEEDS
PILOT_SAMPLINGS, PILOT_SECOND_SEEDS = 10, 4


def pilot_runs(width: float | None) -> list[tuple[int, int]]:
    """As (sampling, seed). Only the published design's width, asked for by None, needs seeds."""
    second_seeds = PILOT_SECOND_SEEDS if width is None else 0
    first = [(sampling, 0) for sampling in range(PILOT_SAMPLINGS)]
    return first + [(sampling, 1) for sampling in range(second_seeds)]


@dataclass(frozen=True)
class RunPlan:
    """`samplings` of one seed reach `width`. `runs` also counts the pilot's second seeds.

    >>> plan = RunPlan.of(Variance(total=1.0, of_seeds=0.25))
    >>> plan.samplings, plan.runs
    (25, 29)
    """

    width: float
    samplings: int
    runs: int

    @classmethod
    def of(cls, variance: Variance, width: float | None = None) -> "RunPlan":
        """`width` is in AUC, from end to end. By default it is the published design's."""
        if not variance.varies:
            raise UserError(
                "The pilot's gains are the same in every run, so there is nothing to plan from. "
                "If every AUC is 1, lower n_clips or raise test_speakers."
            )
        second_seeds = len(pilot_runs(width)) - PILOT_SAMPLINGS
        wanted = width or variance.width(PUBLISHED_SAMPLINGS, PUBLISHED_SEEDS)
        fewest = variance.fewest_samplings(wanted)
        if fewest is None:
            raise UserError(
                f"--width {wanted:g} would take more than {MOST_SAMPLINGS:,} samplings, which give "
                f"about {variance.width(MOST_SAMPLINGS):.2g}. Ask for more; the pilot is kept."
            )
        samplings = max(fewest, PILOT_SAMPLINGS)
        return cls(wanted, samplings, samplings + second_seeds)

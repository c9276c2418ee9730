"""python -m benchmarks.planning: simulate planned studies, pilot included. Nothing is timed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from samevoice.crosslingual.run_plan import (
    PILOT_SAMPLINGS,
    PUBLISHED_RUNS,
    PUBLISHED_SAMPLINGS,
    PUBLISHED_SEEDS,
    RunPlan,
    pilot_runs,
)
from samevoice.crosslingual.uncertainty import mean_interval, ratio_interval
from samevoice.crosslingual.variance import Variance
from samevoice.report.text import markdown_table

STUDIES = 4000
# One of our runs against one of the published procedure, as measured on a CPU with bf16.
RUN_SPEED_UP = 3.25
SELF_GAIN, NOISE = 0.03, 0.005


def normal(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray:
    return rng.standard_normal(shape)


def skewed(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray:
    """Now and then a model comes out much worse."""
    return 1 - rng.standard_exponential(shape)


@dataclass(frozen=True)
class World:
    """A row's gains share their base's noise, and the noisiest language has twice the quietest's.

    With one language there is one gain, which is as if all gains moved together.
    """

    sampling_share: float
    languages: int = 5
    noise: Callable[[np.random.Generator, tuple[int, ...]], NDArray] = normal

    @property
    def matrix(self) -> NDArray:
        donors = np.linspace(-1, 1, self.languages**2).reshape(self.languages, -1)
        return np.where(np.eye(self.languages), 1, donors)

    @property
    def spreads(self) -> NDArray:
        return NOISE * np.linspace(1, 2, self.languages)[:, None]

    @property
    def variance(self) -> Variance:
        total = 2 * float(np.mean(self.spreads**2))
        return Variance(total, (1 - self.sampling_share) * total)

    def gains(self, rng: np.random.Generator, samplings: int, seeds: int) -> NDArray:
        """As (sampling, seed, target, donor)."""
        conditions = self.languages, 1 + self.languages
        of_samplings = self.sampling_share**0.5 * self.noise(rng, (samplings, 1, *conditions))
        of_seeds = (1 - self.sampling_share) ** 0.5 * self.noise(
            rng, (samplings, seeds, *conditions)
        )
        luck = self.spreads * (of_samplings + of_seeds)
        return SELF_GAIN * self.matrix + luck[..., 1:] - luck[..., :1]

    def judge(self, gains: NDArray) -> dict[str, float]:
        """The intervals that a report would give for gains as (sampling, target, donor)."""
        lower, upper = mean_interval(gains)
        truth = SELF_GAIN * self.matrix
        found = {
            "gain_coverage": np.mean((lower <= truth) & (truth <= upper)),
            "gain_width": np.sqrt(np.mean((upper - lower) ** 2)),
        }
        if self.languages > 1:
            donors = ~np.eye(self.languages, dtype=bool)
            self_gains = np.diagonal(gains, axis1=1, axis2=2)[..., None]
            lower, upper = ratio_interval(gains, self_gains)[:, donors]
            misses = (self.matrix[donors] < lower) | (upper < self.matrix[donors])
            found |= {"cell_coverage": 1 - misses.mean(), "cell_width": np.nanmean(upper - lower)}
        return found


def planned_study(world: World, rng: np.random.Generator, width: float | None) -> dict[str, float]:
    first = world.gains(rng, PILOT_SAMPLINGS, 2)
    samplings, seeds = np.array(pilot_runs(width)).T
    plan = RunPlan.of(Variance.of(first[samplings, seeds], samplings), width)
    later = world.gains(rng, plan.samplings - PILOT_SAMPLINGS, 1)
    return world.judge(np.concatenate([first[:, 0], later[:, 0]])) | {"runs": plan.runs}


def published_study(world: World, rng: np.random.Generator) -> dict[str, float]:
    return world.judge(world.gains(rng, PUBLISHED_SAMPLINGS, PUBLISHED_SEEDS).mean(axis=1))


def simulate(study: Callable, world: World, count: int, *arguments: object) -> dict[str, NDArray]:
    rng = np.random.default_rng(0)
    studies = [study(world, rng, *arguments) for _ in range(count)]
    return {key: np.array([each[key] for each in studies]) for key in studies[0]}


def _with_range(values: NDArray, form: str) -> str:
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    return f"{values.mean():{form}} ({low:{form}} to {high:{form}})"


def _coverage(found: dict[str, NDArray]) -> str:
    keys = [key for key in ("gain_coverage", "cell_coverage") if key in found]
    return " / ".join(f"{found[key].mean():.1%}" for key in keys)


def speed_table() -> str:
    rows = [["Between samplings", "Runs", "Speed-up", "Gains' width", "Cells' width", "Coverage"]]
    for share in (0, 0.1, 0.25, 0.5, 0.6, 0.65, 0.75, 0.9, 1):
        ours = simulate(planned_study, World(share), STUDIES, None)
        theirs = simulate(published_study, World(share), STUDIES)
        gains, cells = (ours[key] / theirs[key].mean() for key in ("gain_width", "cell_width"))
        # Runs saved by wider intervals are not saved.
        fair_runs = ours["runs"].mean() * max(1, gains.mean()) ** 2
        speed_up = RUN_SPEED_UP * PUBLISHED_RUNS / fair_runs
        cost = [_with_range(ours["runs"], ".0f"), f"{speed_up:.1f}x"]
        widths = [_with_range(gains, ".2f"), f"{cells.mean():.2f}"]
        rows.append([f"{share:.0%}", *cost, *widths, _coverage(ours)])
    return markdown_table(rows)


def coverage_table() -> str:
    worlds = {
        "Normal": World(0.5),
        "Skewed": World(0.5, noise=skewed),
        "All gains move together": World(0.5, languages=1),
    }
    rows = [["Noise", "Fixed 20 x 5", "Published width", "Width of 15 runs", "Width of 50 runs"]]
    for name, world in worlds.items():
        widths = (None, world.variance.width(15), world.variance.width(50))
        found = [simulate(published_study, world, STUDIES)]
        found += (simulate(planned_study, world, STUDIES, width) for width in widths)
        rows.append([name, *map(_coverage, found)])
    return markdown_table(rows)


if __name__ == "__main__":
    print(speed_table(), coverage_table(), sep="\n\n")
    steins_cost = (stdtrit(PILOT_SAMPLINGS - 1, 0.975) / stdtrit(30 - 1, 0.975)) ** 2 - 1
    print(f"\nAt 30 samplings, Stein's interval would take {steins_cost:.0%} more runs.")

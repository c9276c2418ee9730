"""Where the noise in a study's gains comes from, and how many runs a given precision takes."""

from bisect import bisect_left
from dataclasses import dataclass
from math import nan, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

MOST_SAMPLINGS = 1000
# A variance this small is rounding.
NO_VARIANCE = 1e-20


@dataclass(frozen=True)
class Variance:
    """Of one run's gain, averaged over the matrix: `total`, of which `of_seeds` is the seed's.

    What the runs cannot show is NaN: `of_seeds` without a second seed, `total` with one sampling.

    >>> variance = Variance(total=1e-4, of_seeds=0.25e-4)
    >>> round(variance.width(20, seeds=5), 4), variance.fewest_samplings(0.0084)
    (0.0084, 25)
    """

    total: float
    of_seeds: float = nan

    @classmethod
    def of(cls, gains: NDArray, samplings: NDArray) -> "Variance":
        """One-way analysis of variance. `gains` is (run, ...), and `samplings` labels the runs.

        Samplings may have different numbers of seeds.
        """
        gains = gains.reshape(len(gains), -1)
        _, group, seeds = np.unique(samplings, return_inverse=True, return_counts=True)
        runs, count = len(gains), len(seeds)
        if count < 2:
            return cls(nan)
        means = np.array([gains[group == each].mean(axis=0) for each in range(count)])[group]
        square_between = ((means - gains.mean(axis=0)) ** 2).sum(axis=0).mean() / (count - 1)
        if runs == count:
            return cls(float(square_between))
        of_seeds = ((gains - means) ** 2).sum(axis=0).mean() / (runs - count)
        effective_seeds = (runs - (seeds**2).sum() / runs) / (count - 1)
        of_samplings = max(0, (square_between - of_seeds) / effective_seeds)
        return cls(float(of_samplings + of_seeds), float(of_seeds))

    @property
    def varies(self) -> bool:
        return self.total > NO_VARIANCE

    @property
    def sampling_share(self) -> float:
        return 1 - self.of_seeds / self.total if self.varies else nan

    def width(self, samplings: int, seeds: int = 1) -> float:
        """From end to end of a gain's 95% interval, as the root mean square over the matrix."""
        averaged_out = self.of_seeds * (1 - 1 / seeds) if seeds > 1 else 0
        t = float(stdtrit(samplings - 1, 0.975))
        return 2 * t * sqrt((self.total - averaged_out) / samplings)

    def fewest_samplings(self, width: float) -> int | None:
        """With one seed each, or None if even MOST_SAMPLINGS do not reach `width`.

        No other design takes fewer runs. A new sampling costs what a second seed does, brings a new
        seed with it, and adds a degree of freedom.
        """
        counts = range(2, MOST_SAMPLINGS + 1)
        first = bisect_left(counts, True, key=lambda count: self.width(count) <= width)
        return counts[first] if first < len(counts) else None

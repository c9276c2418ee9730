"""Compare systems that were each trained with several seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from samevoice.scoring.bootstrap import REPLICATES, Speakers, eer_replicates, interval
from samevoice.scoring.roc import Roc
from samevoice.trials import Labels, Scores


@dataclass(frozen=True)
class SeededSystem:
    """The EER of each seed, and their mean under each resampling of the test speakers."""

    eers: NDArray
    replicates: NDArray

    @classmethod
    def of(cls, runs: Sequence[Scores], is_target: Labels, speakers: Speakers) -> "SeededSystem":
        eers = np.array([Roc.of(scores, is_target).eer for scores in runs])
        replicates = [eer_replicates(scores, is_target, speakers) for scores in runs]
        return cls(eers, np.mean(replicates, axis=0))

    def interval(self, reference: "SeededSystem | None" = None) -> list[float] | None:
        """For the mean EER, or its excess over `reference`'s, given other speakers and seeds."""
        replicates = self.replicates + self._seed_noise(0)
        if reference is not None:
            replicates = replicates - reference.replicates + reference._seed_noise(1)
        return interval(replicates)

    def _seed_noise(self, stream: int) -> NDArray:
        count = len(self.eers)
        if count < 2:
            return np.zeros(REPLICATES)
        standard_error = self.eers.std(ddof=1) / np.sqrt(count)
        return standard_error * np.random.default_rng(stream).standard_t(count - 1, REPLICATES)

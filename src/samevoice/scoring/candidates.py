"""The back ends that adaptation chooses among, and how each is fitted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from samevoice.scoring.scatter import Scatter
from samevoice.scoring.scorer import Comparison, Scorer

# Shares of a covariance that are replaced by its mean variance. The first of each is the default.
WCCN_SHRINKAGES = (0.6, 0.9, 0.3, 0.1, 0.01)
PLDA_SHRINKAGES = (0.6, 0.85, 0.3, 0.03)
RANKS = (1, 4, 16)
# Keeps the fit finite where a speaker's clips are all alike.
LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class Candidate:
    """`steps` are names of the ladder's, and `rank` counts the language directions removed."""

    steps: tuple[str, ...] = ()
    shrinkage: float = 1.0
    rank: int = 0


COSINE = Candidate()
WCCN = [Candidate(("mean", "wccn"), shrinkage) for shrinkage in WCCN_SHRINKAGES]
PLDA = [Candidate(("mean", "plda"), shrinkage) for shrinkage in PLDA_SHRINKAGES]


def all_candidates(size: int, language_count: int) -> list[Candidate]:
    """Cosine comes first."""
    ranks = sorted({min(rank, language_count - 1, size // 4) for rank in RANKS} - {0})
    candidates = [COSINE, Candidate(("mean",)), *WCCN, *PLDA]
    for rank in ranks:
        candidates.append(Candidate(("mean", "projection"), rank=rank))
        candidates += [
            Candidate(("mean", "projection", "wccn"), shrinkage, rank)
            for shrinkage in WCCN_SHRINKAGES
        ]
    # Each PLDA costs a decomposition of its own, so only one rank is tried with it.
    for rank in ranks[-1:]:
        candidates += [
            Candidate(("mean", "projection", "plda"), shrinkage, rank)
            for shrinkage in PLDA_SHRINKAGES
        ]
    return candidates


class Fitter:
    """Fits candidates on one set of speakers, and shares the costly parts between them."""

    def __init__(self, scatter: Scatter) -> None:
        self.scatter = scatter

    def fit(self, candidate: Candidate) -> Scorer:
        size = len(self.scatter.centre)
        if candidate == COSINE:
            return Scorer.cosine(size)
        variances, axes = self._within_axes
        matrix = axes / np.sqrt(shrunk(variances, candidate.shrinkage))
        comparison = Comparison.cosine(size)
        if candidate.rank:
            # This gives the cosines of projecting first and whitening what is left.
            moved = np.linalg.qr((self._language_directions[: candidate.rank] @ matrix).T)[0]
            matrix = matrix - (matrix @ moved) @ moved.T
        if "plda" in candidate.steps:
            matrix, comparison = self._plda(matrix)
        return Scorer(self.scatter.centre.astype(np.float32), matrix.astype(np.float32), comparison)

    def _plda(self, whitening: NDArray) -> tuple[NDArray, Comparison]:
        size = len(whitening)
        between, axes = np.linalg.eigh(whitening.T @ self.scatter.between @ whitening)
        # Fewer speakers than dimensions cannot show that voices never differ along the rest.
        between = shrunk(between.clip(min=0), size / (size + self.scatter.speakers))
        return whitening @ axes / np.sqrt(1 + between), likelihood_ratio(between)

    @cached_property
    def _within_axes(self) -> tuple[NDArray, NDArray]:
        variances, axes = np.linalg.eigh(self.scatter.within)
        return variances.clip(min=LEAST_VARIANCE), axes

    @cached_property
    def _language_directions(self) -> NDArray:
        return self.scatter.language_directions


def shrunk(variances: NDArray, shrinkage: float) -> NDArray:
    return (1 - shrinkage) * variances + shrinkage * variances.mean()


def likelihood_ratio(between: NDArray) -> Comparison:
    """Two-covariance PLDA, along axes where speakers vary by `between` and their clips by 1.

    A vector is given in units of the total deviation, and taken at the length that the model
    expects, the root of its size.
    """
    size, correlation = len(between), between / (1 + between)
    unexplained = (1 + correlation) / (1 + between)
    cross = size * correlation / unexplained
    own = -cross * correlation / 2
    offset = -np.log(unexplained).sum() / 2
    return Comparison(cross.astype(np.float32), own.astype(np.float32), float(offset))

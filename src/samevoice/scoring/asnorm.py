"""Adaptive s-norm: judge a score by how each side scores against its closest impostors."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from samevoice.embeddings import Embeddings, group_means, numbered
from samevoice.errors import UserError
from samevoice.scoring.scorer import Comparison
from samevoice.scoring.step import FittingData, Scored, Step
from samevoice.trials import Scores, Trials
from samevoice.vectors import Vectors, unit

SCORES_PER_BLOCK = 1 << 21


@dataclass(frozen=True)
class AdaptiveNorm(Step):
    cohort: Vectors
    top_k: int

    title = "AS-norm"
    needs_cohort = True

    @classmethod
    def fit(cls, data: FittingData) -> Self:
        top_k = min(data.top_k, len(data.cohort))
        if top_k < 2:
            raise UserError("AS-norm needs a cohort of at least 2, and a top_k of at least 2.")
        return cls(data.cohort, top_k)

    def rescore(self, scored: Scored) -> Scored:
        means, deviations = cohort_statistics(
            scored.vectors, self.cohort, self.top_k, scored.comparison
        )
        scores = normalise(scored.scores, scored.trials, means, deviations)
        return replace(scored, scores=scores, cohort_means=means)


def cohort_vectors(cohort: Embeddings) -> Vectors:
    """Each speaker's mean unit embedding, or each embedding where speakers are unknown."""
    speakers, directions = cohort.column("spk_id"), unit(cohort.vectors)
    return directions if speakers is None else unit(group_means(directions, numbered(speakers)))


def cohort_statistics(
    vectors: Vectors, cohort: Vectors, top_k: int, comparison: Comparison | None = None
) -> tuple[Scores, Scores]:
    """Mean and standard deviation of each vector's `top_k` highest scores with the cohort."""
    impostors = np.asfortranarray(unit(cohort))
    size = max(1, SCORES_PER_BLOCK // len(cohort))

    def summarise(start: int) -> Scores:
        block = unit(vectors[start : start + size])
        scores = comparison.of_all(block, impostors) if comparison else block @ impostors.T
        scores.partition(-top_k, axis=1)
        closest = scores[:, -top_k:]
        return np.stack([closest.mean(axis=1), closest.std(axis=1)])

    # NumPy partitions on one core, so the cores share out the blocks instead of each product.
    threads = max((library["num_threads"] for library in threadpool_info()), default=1)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        means, deviations = np.hstack(list(pool.map(summarise, range(0, len(vectors), size))))
    return means, deviations.clip(min=1e-6)


def normalise(scores: Scores, trials: Trials, means: Scores, deviations: Scores) -> Scores:
    enrol = (scores - means[trials.enrol]) / deviations[trials.enrol]
    test = (scores - means[trials.test]) / deviations[trials.test]
    return (enrol + test) / 2

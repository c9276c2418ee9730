"""A back end adapted to a corpus, and what it does for speakers whom it has never met."""

from collections import Counter
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samevoice.embeddings import Embeddings, numbered
from samevoice.errors import UserError
from samevoice.io.names import speaker_hash
from samevoice.scoring.back_end import BackEnd, title_of
from samevoice.scoring.candidates import all_candidates
from samevoice.scoring.roc import Roc
from samevoice.scoring.selection import Selection, sample_trials, scores_of, voices_of
from samevoice.trials import Rows, Scores, Trials

# More groups leave more speakers to fit on, and cost fits by their cube.
GROUPS, GROUPS_WHEN_COSTLY = 8, 5
MANY_SPEAKERS, LARGE_SIZE = 500, 512
MOST_THRESHOLD_SPEAKERS = 1000
# Chosen on simulated speakers: see benchmarks/adaptation.py.
LUCK_OF_FITTING = 0.75


def cross_fit(embeddings: Embeddings) -> "CrossFit":
    """Choose and fit a back end for each two groups of speakers, on the other groups alone.

    The clips need a `spk_id`, and may have a `language`.

    >>> import polars as pl
    >>> clips = pl.DataFrame({"ID": ["a", "b"], "spk_id": ["al", "bo"]})
    >>> fitted = cross_fit(Embeddings(clips, np.array([[1, 0], [3, 4]], np.float32)))
    >>> fitted.scores(Trials(clips["ID"], np.array([0]), np.array([1]), None))
    array([0.6], dtype=float32)
    >>> fitted.summary()["choices"]
    [{'steps': [], 'title': 'cosine', 'folds': 1}]
    """
    if embeddings.column("spk_id") is None or embeddings.clips["spk_id"].n_unique() < 2:
        raise UserError("Adaptation needs each clip's speaker, and two or more; give a manifest.")
    return CrossFit(embeddings)


class CrossFit:
    """A fold holds out two groups, since a non-target trial has two speakers."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings, self._voices = embeddings, voices_of(embeddings.clips)
        size, self._speakers = embeddings.vectors.shape[1], self._voices["spk_id"].unique()
        is_costly = len(self._speakers) > MANY_SPEAKERS or size > LARGE_SIZE
        self._groups = min(len(self._speakers), GROUPS_WHEN_COSTLY if is_costly else GROUPS)
        candidates = all_candidates(size, self._voices["language"].n_unique())
        self._selection = Selection(self._voices, embeddings.vectors, candidates, self._groups)
        pairs = combinations(range(self._groups), 2)
        self._folds = {pair: self._selection.choose(frozenset(pair)) for pair in pairs}
        tickets = np.random.default_rng(0).integers(self._groups - 1, size=len(embeddings))
        self._tickets = tickets[numbered(embeddings.ids)]

    def scores(self, trials: Trials) -> Scores:
        """Each trial's score, on cosine's scale. `enrol` and `test` are rows of the embeddings."""
        low, high = self._fold_of(trials)
        scores = np.empty(len(trials), np.float32)
        for (one, other), choice in self._folds.items():
            if len(rows := np.flatnonzero((low == one) & (high == other))):
                sides = trials.enrol[rows], trials.test[rows]
                scores[rows] = scores_of([choice.scorer], self._embeddings.vectors, *sides)[0]
        return scores

    def summary(self) -> dict[str, Any]:
        """For JSON. `choices` counts the folds that chose each set of steps, commonest first."""
        chosen = Counter(choice.candidate.steps for choice in self._folds.values())
        return {
            "speakers": len(self._speakers),
            "groups": self._groups,
            "folds": len(self._folds),
            "candidates": len(self._selection.candidates),
            "choices": [
                {"steps": list(steps), "title": title_of(steps), "folds": folds}
                for steps, folds in chosen.most_common()
            ],
        }

    def back_end(self) -> BackEnd:
        """Chosen and fitted on everyone, with the threshold of the cross-fitted scores."""
        trials = sample_trials(self._voices, MOST_THRESHOLD_SPEAKERS)
        trials = replace(trials, ids=self._embeddings.ids)
        if not trials.is_target.any():
            raise UserError("A back end's threshold needs speakers with two clips or more.")
        languages = numbered(self._voices["language"])
        crosses = (languages[trials.enrol] != languages[trials.test]).any()
        judges = len(np.unique(self._selection.speakers[trials.enrol]))
        source = f"the equal error rate of cross-fitted trials of {judges:,} speakers"
        choice = self._selection.choose(frozenset())
        return BackEnd(
            scorer=choice.scorer,
            steps=choice.candidate.steps,
            threshold=Roc.of(self.scores(trials), trials.is_target).eer_threshold,
            threshold_source=source + (", within and across languages" if crosses else ""),
            model=self._embeddings.model,
            speaker_hashes=frozenset(speaker_hash(name) for name in self._speakers),
        )

    def _fold_of(self, trials: Trials) -> tuple[Rows, Rows]:
        """A trial inside one group goes to any fold of that group, by lot.

        So each fold gets the same share of targets, and its scale cannot hint at the label.
        """
        group_of_clip = self._selection.group_of_clip
        one, other = group_of_clip[trials.enrol], group_of_clip[trials.test]
        lot = (self._tickets[trials.enrol] + self._tickets[trials.test]) % (self._groups - 1)
        other = np.where(one == other, (one + 1 + lot) % self._groups, other)
        return np.minimum(one, other), np.maximum(one, other)


def with_luck_of_fitting(replicates: NDArray) -> NDArray:
    """Resampling cross-fitted scores refits nothing, so their EERs vary too little.

    Each gets a share of another's deviation, which widens an interval by a quarter. Being
    independent, that widens paired differences too, which stretching would not.

    >>> plain = np.random.default_rng(0).normal(0.1, 0.01, 10_000)
    >>> print(f"{with_luck_of_fitting(plain).std() / plain.std():.2f}")
    1.25
    """
    luck = np.nan_to_num(np.roll(replicates, 1) - np.nanmean(replicates))
    return np.maximum(replicates + LUCK_OF_FITTING * luck, 0)

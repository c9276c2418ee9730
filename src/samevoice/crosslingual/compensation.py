"""What the language steps of the ladder gain, on speakers whom they were not fitted on."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.crosslingual.bilingual import Figures, kinds_of
from samevoice.crosslingual.same_speakers import cross_language_trials, sides_of
from samevoice.embeddings import Embeddings
from samevoice.scoring import Speakers, score_ladder
from samevoice.trials import Scores, Trials
from samevoice.vectors import Vectors

REMEDIES = ("projection", "language_calibration")
MOST_FOLDS = 5


def compensate_pair(
    balanced: pl.DataFrame, models: Iterable[Vectors], seed: int = 0, p_target: float = 0.01
) -> dict[str, Any]:
    """Step -> kind of trial -> its figures, and the change in EER from plain cosine.

    `changes_scores` is false for a step that left every score as it found it.
    """
    folds = _Folds.of(balanced, seed)
    ladders = [folds.cross_fit(Embeddings(balanced, vectors)) for vectors in models]
    speakers = Speakers.of(folds.trials, balanced["spk_id"])
    scores = {step: [ladder[step] for ladder in ladders] for step in ladders[0]}
    changes_scores = {
        step: not np.allclose(scores[before], scores[step], rtol=0, atol=1e-6)
        for before, step in pairwise(scores)
    }
    results: dict[str, Any] = {step: {} for step in scores}
    for kind, chosen in kinds_of(folds.trials).items():
        steps = {
            step: Figures.of(models_scores, folds.trials, speakers, chosen, p_target)
            for step, models_scores in scores.items()
        }
        for step, figures in steps.items():
            results[step][kind] = {
                **figures.summary(),
                **figures.change_from(steps["cosine"]),
                "changes_scores": changes_scores.get(step, False),
            }
    return results


@dataclass(frozen=True)
class _Folds:
    """Trials that stay inside a fold of speakers, so each can be scored by a fit on the rest."""

    trials: Trials
    fold: NDArray

    @classmethod
    def of(cls, balanced: pl.DataFrame, seed: int) -> "_Folds":
        speakers = balanced.unique("spk_id").sort("gender", "spk_id")["spk_id"].to_numpy()
        parts = np.array_split(speakers, np.clip(len(speakers) // 6, 2, MOST_FOLDS))
        enrol, test, labels = [], [], []
        for part in parts:
            rows = np.flatnonzero(balanced["spk_id"].is_in(part.tolist()))
            inside = cross_language_trials(balanced[rows], seed)
            enrol.append(rows[inside.enrol])
            test.append(rows[inside.test])
            labels.append(inside.is_target)
        trials = Trials(balanced["ID"], np.hstack(enrol), np.hstack(test), np.hstack(labels))
        return cls(trials, np.repeat(np.arange(len(parts)), [len(part) for part in labels]))

    def cross_fit(self, embeddings: Embeddings) -> dict[str, Scores]:
        ladders = []
        for fold in np.unique(self.fold):
            inside = self.fold == fold
            scored, fitted = self.trials.where(inside), self.trials.where(~inside)
            ladder = score_ladder(scored, embeddings, REMEDIES, development=(fitted, embeddings))
            projected, calibrated = (ladder[step] for step in REMEDIES)
            ladder["language_calibration"] = _on_scale_of(projected, calibrated, scored)
            ladders.append(ladder)
        return {step: np.concatenate([ladder[step] for ladder in ladders]) for step in ladders[0]}


def _on_scale_of(cosines: Scores, calibrated: Scores, trials: Trials) -> Scores:
    """Keep a calibration's language term, and undo its slope and offset.

    In use these two would be the same for all trials, and could move neither EER nor minDCF.
    Differing between folds, they would blur the pooled scores.
    """
    is_same = np.equal(*sides_of(trials))
    terms = np.column_stack([cosines, is_same, np.ones(len(cosines))])
    slope, for_same_language, _ = np.linalg.lstsq(terms, calibrated)[0]
    return cosines + (for_same_language / slope if slope > 0 else 0) * (is_same - 0.5)

"""Enrol in one language and test in another, with the speakers held fixed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.crosslingual.same_speakers import cross_language_trials, sides_of
from samevoice.scoring import Roc, Speakers
from samevoice.scoring.bootstrap import eer_replicates, interval
from samevoice.scoring.breakdown import language_kinds
from samevoice.scoring.cosine import cosine_scores
from samevoice.trials import Labels, Scores, Trials
from samevoice.vectors import Vectors


@dataclass(frozen=True)
class Figures:
    """EER, AUC and minDCF of some trials, with the EER of each resampling of the speakers."""

    eer: float
    auc: float
    min_dcf: float
    replicates: NDArray

    @classmethod
    def of(
        cls,
        models: list[Scores],
        trials: Trials,
        speakers: Speakers,
        chosen: Labels,
        p_target: float,
    ) -> "Figures":
        """Each model is measured apart, and the figures are averaged."""
        is_target, sides, each = trials.is_target[chosen], speakers.where(chosen), []
        for scores in models:
            roc = Roc.of(scores[chosen], is_target)
            replicates = eer_replicates(scores[chosen], is_target, sides, roc)
            each.append(cls(roc.eer, roc.auc, roc.min_dcf(p_target), replicates))
        return cls.mean(each)

    @classmethod
    def mean(cls, parts: list["Figures"]) -> "Figures":
        each_field = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.mean(values, axis=0) for values in each_field))

    def __sub__(self, other: "Figures") -> "Figures":
        """A paired difference, for figures on the same speakers."""
        return Figures(*(value - vars(other)[name] for name, value in vars(self).items()))

    def summary(self) -> dict[str, Any]:
        return {
            "eer": self.eer,
            "eer_interval": interval(self.replicates),
            "auc": self.auc,
            "min_dcf": self.min_dcf,
        }

    def change_from(self, other: "Figures") -> dict[str, Any]:
        bounds = interval(self.replicates - other.replicates)
        return {"eer_change": self.eer - other.eer, "eer_change_interval": bounds}


def evaluate_pair(
    balanced: pl.DataFrame, models: Iterable[Vectors], seed: int = 0, p_target: float = 0.01
) -> dict[str, Any]:
    """One language's entry in `bilingual.json`. Each model has a vector for each clip."""
    trials = cross_language_trials(balanced, seed)
    scores = [cosine_scores(vectors, trials) for vectors in models]
    speakers, (enrol, test) = Speakers.of(trials, balanced["spk_id"]), sides_of(trials)

    def figures(chosen: Labels) -> Figures:
        return Figures.of(scores, trials, speakers, chosen, p_target)

    in_pivot, in_other = (figures((enrol == side) & (test == side)) for side in (0, 1))
    same, cross = Figures.mean([in_pivot, in_other]), figures(enrol != test)
    table = [[in_pivot, cross], [cross, in_other]]
    return {
        "speakers": speakers.count,
        "unknown_gender": balanced.unique("spk_id")["gender"].null_count(),
        "p_target": p_target,
        "clips_per_language": len(balanced) // 2,
        "models": len(scores),
        **{
            key: [[cell.summary()[key] for cell in row] for row in table]
            for key in ("auc", "eer", "eer_interval")
        },
        "degradation": {
            "same_language_eer": same.eer,
            "cross_language_eer": cross.eer,
            **cross.change_from(same),
            "relative": cross.eer / same.eer - 1 if same.eer else None,
            "auc_change": cross.auc - same.auc,
        },
        "mean_scores": _mean_scores(np.mean(scores, axis=0, dtype=float), trials),
        "kinds": {kind: figures(chosen).summary() for kind, chosen in kinds_of(trials).items()},
    }


def kinds_of(trials: Trials) -> dict[str, Labels]:
    """All trials, and TidyVoice's four kinds."""
    kinds = language_kinds(trials.is_target, _language_matches(trials)["same"])
    return {"all": np.ones(len(trials), bool), **kinds}


def _mean_scores(scores: Scores, trials: Trials) -> dict[str, float]:
    roles = {"target": trials.is_target, "nontarget": ~trials.is_target}
    return {
        f"{role}_{match}": float(scores[has_role & has_match].mean())
        for role, has_role in roles.items()
        for match, has_match in _language_matches(trials).items()
    }


def _language_matches(trials: Trials) -> dict[str, Labels]:
    enrol, test = sides_of(trials)
    return {"same": enrol == test, "different": enrol != test}

"""What a change of language costs a system: its errors within a language and across."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from samevoice.crosslingual.all_pairs import KINDS, AllPairs
from samevoice.crosslingual.bilingual import Figures
from samevoice.scoring import Roc
from samevoice.scoring.adaptation import with_luck_of_fitting
from samevoice.scoring.bootstrap import interval
from samevoice.scoring.breakdown import errors_at, has_both
from samevoice.trials import Scores


@dataclass(frozen=True)
class Contrast:
    """One system's scores on `pairs`. A figure is None where its kind of trial does not occur."""

    pairs: AllPairs
    scores: Scores
    figures: dict[str, Figures]

    @classmethod
    def of(
        cls,
        pairs: AllPairs,
        scores: Scores,
        p_target: float,
        kinds: tuple[str, ...] = ("within", "across", "hard"),
        is_fitted: bool = False,
    ) -> "Contrast":
        figures = {}
        for kind in kinds:
            if has_both(pairs.trials.is_target[chosen := pairs.chosen(kind)]):
                found = Figures.of([scores], pairs.trials, pairs.speakers, chosen, p_target)
                if is_fitted:
                    found = replace(found, replicates=with_luck_of_fitting(found.replicates))
                unbounded = replace(found, replicates=np.full_like(found.replicates, np.nan))
                figures[kind] = found if pairs.are_enough(kind) else unbounded
        if {"within", "across"} <= set(figures):
            figures["change"] = figures["across"] - figures["within"]
        return cls(pairs, scores, figures)

    def summary(self) -> dict[str, Any]:
        """`eer_KIND`, `min_dcf_KIND` and `change`, which is across less within, with intervals."""
        entry: dict[str, Any] = {"speakers": self.pairs.speakers.count}
        for kind in (kind for kind in KINDS if kind in ("within", "across", *self.figures)):
            found = self.figures.get(kind)
            entry |= as_entry(f"eer_{kind}", found)
            entry[f"min_dcf_{kind}"] = None if found is None else found.min_dcf
        return entry | as_entry("change", self.figures.get("change"))

    def less(self, other: "Contrast", kind: str) -> Figures | None:
        """The paired difference from another system on the same pairs."""
        return self.figures[kind] - other.figures[kind] if kind in self.figures else None

    def threshold_effect(self) -> dict[str, Any] | None:
        """What the threshold of equal errors within a language does across languages."""
        if "change" not in self.figures:
            return None
        is_target = self.pairs.trials.is_target
        within, across = self.pairs.chosen("within"), self.pairs.chosen("across")
        threshold = Roc.of(self.scores[within], is_target[within]).eer_threshold
        speakers = self.pairs.speakers.where(across) if self.pairs.are_enough("across") else None
        errors = errors_at(threshold, self.scores[across], is_target[across], speakers)
        return {"threshold": threshold, **errors}


def as_entry(name: str, figures: Figures | None) -> dict[str, Any]:
    if figures is None:
        return {name: None, f"{name}_interval": None}
    return {name: float(figures.eer), f"{name}_interval": interval(figures.replicates)}

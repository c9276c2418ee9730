"""Logistic calibration: scores, and what else is known of a trial, to log-likelihood ratios."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from samevoice.errors import UserError
from samevoice.scoring.step import FittingData, Scored, Step
from samevoice.trials import Labels, Scores, Trials, require_both_classes

# Keeps the weights finite when the fitting trials happen to be separable.
RIDGE = 1e-4
MOST_FITTING_TRIALS = 500_000
NEWTON_STEPS = 20


def quality_terms(measures: Sequence[Scores], trials: Trials) -> Iterator[Scores]:
    """The lower and the higher side of each measure, so that swapping the sides changes nothing."""
    for measure in measures:
        enrol, test = measure[trials.enrol], measure[trials.test]
        yield np.minimum(enrol, test)
        yield np.maximum(enrol, test)


@dataclass(frozen=True)
class Calibration:
    weights: NDArray[np.floating]
    offset: float

    @classmethod
    def fit(cls, terms: Sequence[Scores], is_target: Labels) -> "Calibration":
        """Minimise Cllr. Each term has a value for every trial; the first is the score."""
        from scipy.optimize import minimize
        from scipy.special import expit

        kept = np.random.default_rng(0).permutation(len(is_target))[:MOST_FITTING_TRIALS]
        features, labels = np.array([term[kept] for term in terms], float).T, is_target[kept]
        require_both_classes(labels, "The calibration list")
        centre, spread = features.mean(axis=0), features.std(axis=0)
        # A term that is constant but for rounding, such as the norm of unit vectors, gets no say.
        spread[spread < 1e-5] = np.inf
        design = np.column_stack([(features - centre) / spread, np.ones(len(labels))])
        signs = np.where(labels, 1.0, -1.0)
        balance = np.where(labels, 0.5 / labels.sum(), 0.5 / (~labels).sum())

        def cost(weights: NDArray) -> tuple[float, NDArray]:
            margins = signs * (design @ weights)
            gradient = -(balance * signs * expit(-margins)) @ design + RIDGE * weights
            return balance @ np.logaddexp(0, -margins) + RIDGE * weights @ weights / 2, gradient

        fitted = minimize(cost, np.zeros(design.shape[1]), jac=True, method="BFGS", tol=1e-8).x
        weights = fitted[:-1] / spread
        return cls(weights, float(fitted[-1] - weights @ centre))

    def __call__(self, terms: Sequence[Scores]) -> Scores:
        ratios = np.full(len(terms[0]), self.offset, np.float32)
        for weight, term in zip(self.weights, terms, strict=True):
            ratios += np.float32(weight) * term
        return ratios


def best_scales(scores: Scores, is_target: Labels) -> tuple[Scores, Scores]:
    """The slope and offset that `Calibration` would fit to each row of (systems, trials) scores.

    Newton's method on all rows at once is quick enough for an inner cross-validation.
    """
    centre, spread = scores.mean(axis=1, dtype=float), scores.std(axis=1, dtype=float).clip(1e-5)
    standard = ((scores - centre[:, None]) / spread[:, None]).astype(np.float32)
    design = np.stack([standard, np.ones_like(standard)], axis=1)
    balance = np.where(is_target, 0.5 / is_target.sum(), 0.5 / (~is_target).sum())
    balance, weights = balance.astype(np.float32), np.zeros((len(scores), 1, 2), np.float32)
    for _ in range(NEWTON_STEPS):
        belief = (1 + np.tanh(weights @ design / 2)) / 2
        gradient = (balance * (belief - is_target)) @ design.mT + RIDGE * weights
        curvature = (balance * belief * (1 - belief) * design) @ design.mT + RIDGE * np.eye(2)
        step = np.linalg.solve(curvature, gradient.mT).mT
        weights -= step
        if abs(step).max() < 1e-3:
            break
    slopes = weights[:, 0, 0] / spread
    return slopes, weights[:, 0, 1] - slopes * centre


@dataclass(frozen=True)
class Rescaling(Step):
    """Calibration on the score alone, which keeps the trials in their order."""

    calibration: Calibration

    title = "calibration"
    needs_development = True
    calibrates = True

    @classmethod
    def fit(cls, data: FittingData) -> Self:
        development = data.development
        return cls(Calibration.fit(cls.terms(development), development.trials.is_target))

    def rescore(self, scored: Scored) -> Scored:
        terms = self.terms(scored)
        return replace(scored, scores=self.calibration(terms), terms=terms)

    @classmethod
    def terms(cls, scored: Scored) -> tuple[Scores, ...]:
        """A calibration on top of another weighs that one's terms afresh."""
        return scored.terms or (scored.scores,)


class QualityCalibration(Rescaling):
    @classmethod
    def terms(cls, scored: Scored) -> tuple[Scores, ...]:
        measures = [np.log(np.linalg.norm(scored.embeddings.vectors, axis=1))]
        if (seconds := scored.embeddings.column("duration")) is not None:
            measures.append(np.log(seconds.to_numpy().clip(min=0.01), dtype=np.float32))
        if scored.cohort_means is not None:
            measures.append(scored.cohort_means)
        return *super().terms(scored), *quality_terms(measures, scored.trials)


class LanguageCalibration(Rescaling):
    title = "language-aware calibration"

    @classmethod
    def terms(cls, scored: Scored) -> tuple[Scores, ...]:
        if (names := scored.embeddings.column("language")) is None:
            raise UserError("Language calibration needs each clip's language; give a manifest.")
        languages = names.rank("dense").to_numpy()
        is_same = languages[scored.trials.enrol] == languages[scored.trials.test]
        return *super().terms(scored), is_same.astype(np.float32)

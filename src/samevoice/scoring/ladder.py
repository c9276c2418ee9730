"""The back ends as a ladder: each step builds on those before it, and each is reported."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from samevoice.embeddings import Embeddings, Vectors, unit
from samevoice.errors import UserError, some_of, suggestion
from samevoice.scoring.asnorm import cohort_statistics, cohort_vectors, normalise
from samevoice.scoring.calibration import Calibration, quality_terms
from samevoice.scoring.cosine import cosine_scores
from samevoice.scoring.projection import language_directions, project
from samevoice.trials import Scores, Trials, find_rows

STEPS = ("cosine", "mean", "projection", "asnorm", "calibration", "language_calibration")
CALIBRATED = ("calibration", "language_calibration")


def score_ladder(
    trials: Trials,
    embeddings: Embeddings,
    steps: Collection[str] = (),
    cohort: Embeddings | None = None,
    top_k: int = 300,
    development: tuple[Trials, Embeddings] | None = None,
) -> dict[str, Scores]:
    """The scores after cosine and after each of `steps`, which run in the order of `STEPS`.

    `mean` and `asnorm` draw on `cohort`. Projection and calibration are fitted on `development`.
    Neither may share a speaker with `trials`.
    """
    check_steps(steps, cohort is not None, development is not None)
    scored = _Climb.start(trials, embeddings, "the embeddings")
    climbs = [scored]
    if development is not None:
        climbs.append(fitting := _Climb.start(*development, "the development embeddings"))
        _refuse_overlap(scored.embeddings, fitting.embeddings, "development set")
    if cohort is not None:
        _refuse_overlap(scored.embeddings, cohort, "cohort")
        impostors = cohort_vectors(cohort)

    ladder = {"cosine": scored.scores}
    for step in (step for step in STEPS[1:] if step in steps):
        if step == "mean":
            centre = impostors.mean(axis=0)
            impostors = impostors - centre
            for climb in climbs:
                climb.rescore(unit(climb.vectors) - centre)
        elif step == "projection":
            directions = language_directions(fitting.embeddings)
            if cohort is not None:
                impostors = project(impostors, directions)
            for climb in climbs:
                climb.rescore(project(climb.vectors, directions))
        elif step == "asnorm":
            for climb in climbs:
                climb.normalise(impostors, top_k)
        else:
            timed = all(climb.embeddings.column("duration") is not None for climb in climbs)
            kinds = ("calibration" in steps, timed, step == "language_calibration")
            calibration = Calibration.fit(fitting.terms(*kinds), fitting.trials.is_target)
            ladder[step] = calibration(scored.terms(*kinds))
            continue
        ladder[step] = scored.scores
    return ladder


def check_steps(steps: Collection[str], has_cohort: bool, has_development: bool) -> None:
    for step in steps:
        if step not in STEPS:
            hint = suggestion(step, STEPS) or f" Choose from {', '.join(STEPS)}."
            raise UserError(f"There is no back end '{step}'.{hint}")
        if step in ("mean", "asnorm") and not has_cohort:
            raise UserError(f"The step '{step}' needs --cohort, embeddings of training speakers.")
        if step in ("projection", *CALIBRATED) and not has_development:
            raise UserError(f"The step '{step}' needs --dev_trials, a list of other speakers.")


@dataclass
class _Climb:
    """One trial list on its way up."""

    trials: Trials
    embeddings: Embeddings
    vectors: Vectors
    scores: Scores
    cohort_means: Scores | None = None

    @classmethod
    def start(cls, trials: Trials, embeddings: Embeddings, name: str) -> "_Climb":
        trials = trials.compact()
        used = embeddings.take(find_rows(trials.ids, embeddings.ids, name))
        return cls(trials, used, used.vectors, cosine_scores(used.vectors, trials))

    def rescore(self, vectors: Vectors) -> None:
        self.vectors, self.scores = vectors, cosine_scores(vectors, self.trials)

    def normalise(self, impostors: Vectors, top_k: int) -> None:
        self.cohort_means, deviations = cohort_statistics(self.vectors, impostors, top_k)
        self.scores = normalise(self.scores, self.trials, self.cohort_means, deviations)

    def terms(self, quality: bool, duration: bool, language: bool) -> list[Scores]:
        terms = [self.scores]
        if quality:
            measures = [np.log(np.linalg.norm(self.embeddings.vectors, axis=1))]
            if duration:
                seconds = self.embeddings.clips["duration"].to_numpy().clip(min=0.01)
                measures.append(np.log(seconds, dtype=np.float32))
            if self.cohort_means is not None:
                measures.append(self.cohort_means)
            terms += quality_terms(measures, self.trials)
        if language:
            if (names := self.embeddings.column("language")) is None:
                raise UserError("Language calibration needs each clip's language; give a manifest.")
            languages = names.rank("dense").to_numpy()
            is_same = languages[self.trials.enrol] == languages[self.trials.test]
            terms.append(is_same.astype(np.float32))
        return terms


def _refuse_overlap(scored: Embeddings, other: Embeddings, name: str) -> None:
    if scored.vectors.shape[1] != other.vectors.shape[1]:
        raise UserError(
            f"The {name} has {other.vectors.shape[1]} dimensions and the embeddings have "
            f"{scored.vectors.shape[1]}. Both must come from the same model."
        )
    if scored.model and other.model and scored.model != other.model:
        raise UserError(f"The {name} and the embeddings come from different models. Use one model.")
    # Two toolkits' ids can coincide, as row numbers do, so a shared clip needs the same vector.
    rows = [part.ids.to_frame("ID").with_row_index("row") for part in (scored, other)]
    both = rows[0].join(rows[1], on="ID")
    same = np.isclose(scored.vectors[both["row"]], other.vectors[both["row_right"]], atol=1e-3)
    shared, kind = set(both["ID"].gather(np.flatnonzero(same.all(axis=1)))), "clips"
    speakers = scored.column("spk_id"), other.column("spk_id")
    if not shared and speakers[0] is not None and speakers[1] is not None:
        shared, kind = set(speakers[0].unique()) & set(speakers[1].unique()), "speakers"
    if shared:
        raise UserError(
            f"The {name} holds {kind} that are being scored ({some_of(sorted(shared))}), "
            "which would flatter the result. Give one with other speakers."
        )

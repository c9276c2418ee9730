"""The back ends as a ladder: each step builds on those kept below it, and each is reported."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from samevoice.embeddings import Embeddings
from samevoice.errors import UserError, some_of
from samevoice.scoring.asnorm import cohort_vectors
from samevoice.scoring.choice import Verdict, choose
from samevoice.scoring.step import FittingData, Scored, steps_named
from samevoice.trials import Labels, Scores, Trials


@dataclass(frozen=True)
class Ladder:
    """`scores` has cosine and each step that could be fitted; `verdicts`, each step asked for."""

    scores: dict[str, Scores]
    verdicts: dict[str, Verdict]

    @property
    def top(self) -> str:
        """The highest step that is kept."""
        left_out = {name for name, verdict in self.verdicts.items() if not verdict.kept}
        return [name for name in self.scores if name not in left_out][-1]


def score_ladder(
    trials: Trials,
    embeddings: Embeddings,
    steps: Collection[str] = (),
    cohort: Embeddings | None = None,
    top_k: int = 300,
    development: tuple[Trials, Embeddings] | None = None,
) -> dict[str, Scores]:
    """A score for each trial, after cosine and after each of `steps`, all of which are applied.

    `mean` and `asnorm` draw on `cohort`. Projection and calibration are fitted on `development`.
    Neither may share a speaker with `trials`.

    >>> import polars as pl
    >>> clips = pl.DataFrame({"ID": ["a", "b"]})
    >>> embeddings = Embeddings(clips, np.array([[1, 0], [3, 4]], np.float32))
    >>> score_ladder(Trials(clips["ID"], np.array([0]), np.array([1]), None), embeddings)
    {'cosine': array([0.6], dtype=float32)}
    """
    return climb(trials, embeddings, steps, cohort, top_k, development, insist=True).scores


def climb(
    trials: Trials,
    embeddings: Embeddings,
    steps: Collection[str] = (),
    cohort: Embeddings | None = None,
    top_k: int = 300,
    development: tuple[Trials, Embeddings] | None = None,
    insist: bool = False,
) -> Ladder:
    """As `score_ladder`, but keeps only the steps that help on `development`, unless `insist`."""
    scored, data = _start(trials, embeddings, cohort, top_k, development)
    if insist:
        check_steps(steps, cohort is not None, development is not None)
        verdicts = {name: Verdict(step, True) for name, step in steps_named(steps).items()}
    else:
        verdicts = choose(steps_named(steps), _apart(data, cohort))
    scores = {"cosine": scored.scores}
    for name, verdict in verdicts.items():
        try:
            step = verdict.step.fit(data)
        except UserError as error:
            if verdict.kept:
                raise
            verdicts[name] = replace(verdict, reason=str(error))
            continue
        above = step.rescore(scored)
        scores[name] = above.scores
        if verdict.kept:
            scored, data = above, data.after(step)
    return Ladder(scores, verdicts)


def check_steps(steps: Collection[str], has_cohort: bool, has_development: bool) -> None:
    for name, step in steps_named(steps).items():
        if step.needs_cohort and not has_cohort:
            raise UserError(f"The step '{name}' needs --cohort, embeddings of training speakers.")
        if step.needs_development and not has_development:
            raise UserError(f"The step '{name}' needs --dev_trials, a list of other speakers.")


def _start(
    trials: Trials,
    embeddings: Embeddings,
    cohort: Embeddings | None,
    top_k: int,
    development: tuple[Trials, Embeddings] | None,
) -> tuple[Scored, FittingData]:
    scored = Scored.by_cosine(trials, embeddings, "the embeddings")
    impostors = listed = None
    if development is not None:
        listed = Scored.by_cosine(*development, "the development embeddings")
        _refuse_overlap(scored.embeddings, listed.embeddings, "development set")
        if any(each.embeddings.column("duration") is None for each in (scored, listed)):
            scored, listed = _without_durations(scored), _without_durations(listed)
    if cohort is not None:
        _refuse_overlap(scored.embeddings, cohort, "cohort")
        impostors = cohort_vectors(cohort)
    return scored, FittingData(impostors, top_k, listed)


def _apart(data: FittingData, cohort: Embeddings | None) -> FittingData:
    """Without the development speakers in the cohort, where each would be their own impostor."""
    if cohort is None or data.listed is None:
        return data
    development = data.listed.embeddings
    shared = _shared_clips(cohort, development)
    ours, theirs = cohort.column("spk_id"), development.column("spk_id")
    if ours is not None and theirs is not None:
        shared |= ours.is_in(theirs.implode()).to_numpy()
    others = np.flatnonzero(~shared)
    return replace(data, impostors=cohort_vectors(cohort.take(others)) if len(others) else None)


def _shared_clips(one: Embeddings, other: Embeddings) -> Labels:
    """For each clip of `one`, whether `other` holds it."""
    # Two toolkits' ids can coincide, as row numbers do, so a shared clip needs the same vector.
    rows = [part.ids.to_frame("ID").with_row_index("row") for part in (one, other)]
    both = rows[0].join(rows[1], on="ID")
    same = np.isclose(one.vectors[both["row"]], other.vectors[both["row_right"]], atol=1e-3)
    shared = np.zeros(len(one), bool)
    shared[both["row"]] = same.all(axis=1)
    return shared


def _without_durations(scored: Scored) -> Scored:
    clips = scored.embeddings.clips.drop("duration", strict=False)
    return replace(scored, embeddings=replace(scored.embeddings, clips=clips))


def _refuse_overlap(scored: Embeddings, other: Embeddings, name: str) -> None:
    if scored.vectors.shape[1] != other.vectors.shape[1]:
        raise UserError(
            f"The {name} has {other.vectors.shape[1]} dimensions and the embeddings have "
            f"{scored.vectors.shape[1]}. Both must come from the same model."
        )
    if scored.model and other.model and scored.model != other.model:
        raise UserError(f"The {name} and the embeddings come from different models. Use one model.")
    shared, kind = set(scored.ids.filter(_shared_clips(scored, other))), "clips"
    speakers = scored.column("spk_id"), other.column("spk_id")
    if not shared and speakers[0] is not None and speakers[1] is not None:
        shared, kind = set(speakers[0].unique()) & set(speakers[1].unique()), "speakers"
    if shared:
        raise UserError(
            f"The {name} holds {kind} that are being scored ({some_of(sorted(shared))}), "
            "which would flatter the result. Give one with other speakers."
        )

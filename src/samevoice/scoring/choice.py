"""Which steps to keep: those that clearly help development speakers they were not fitted on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from samevoice.embeddings import numbered
from samevoice.errors import UserError
from samevoice.scoring.bootstrap import Speakers
from samevoice.scoring.calibration import Rescaling
from samevoice.scoring.evidence import Finding, informs, separates_better
from samevoice.scoring.step import FittingData, Scored, Step
from samevoice.trials import Labels, Rows, Scores, Trials

FEWEST_SPEAKERS = 15
# Beyond these, a seeded sample of the development list judges. All of it still fits.
MOST_SPEAKERS, MOST_TRIALS = 200, 100_000
GROUPS = 5


@dataclass(frozen=True)
class Verdict:
    """`step` is the one asked for, or the part of it that is kept."""

    step: type[Step]
    kept: bool
    reason: str = ""


def choose(steps: Mapping[str, type[Step]], data: FittingData) -> dict[str, Verdict]:
    """Judge each step on top of those kept below it. The trials to be scored play no part."""
    if not steps:
        return {}
    if data.listed is None:
        return _none_of(steps, "There are no development speakers to show that it helps.")
    trials, names = data.listed.trials, data.listed.embeddings.column("spk_id")
    speakers = _linked_by_targets(trials) if names is None else numbered(names)
    count = len(np.unique(speakers[trials.enrol[trials.is_target]]))
    if count < FEWEST_SPEAKERS:
        too_few = f"{count} development speakers are too few to tell whether it helps"
        return _none_of(steps, f"{too_few}; that takes {FEWEST_SPEAKERS}.")

    panel = _Panel.of(data, speakers)
    verdicts = {}
    for name, step in steps.items():
        if names is None:
            # Clips that no target trial links may still be one speaker's, and so cross the folds.
            unknown = "Judging it needs the development clips' speakers; give --manifest."
            verdict = Verdict(step, False, unknown)
        else:
            verdict, panel = panel.judge(step)
        if step.calibrates and not verdict.kept and not panel.is_calibrated:
            plain, panel = panel.judge(Rescaling)
            if plain.kept:
                reason = f"{plain.reason} Its other terms are left out. {verdict.reason}"
                verdict = replace(plain, reason=reason)
        verdicts[name] = verdict
    return verdicts


def _none_of(steps: Mapping[str, type[Step]], reason: str) -> dict[str, Verdict]:
    return {name: Verdict(step, False, reason) for name, step in steps.items()}


def _linked_by_targets(trials: Trials) -> Rows:
    """A number for each clip, shared by clips that a chain of target trials joins."""
    from scipy.sparse import coo_array, csgraph

    targets, size = trials.where(trials.is_target), len(trials.ids)
    links = coo_array((np.ones(len(targets)), (targets.enrol, targets.test)), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1]


@dataclass(frozen=True)
class _Fold:
    """`held_out` shares no speaker with `data`."""

    data: FittingData
    held_out: Scored

    def after(self, step: type[Step]) -> "_Fold":
        fitted = step.fit(self.data)
        return _Fold(self.data.after(fitted), fitted.rescore(self.held_out))


@dataclass(frozen=True)
class _Panel:
    """The development trials, each scored by steps that were fitted on neither of its speakers."""

    folds: list[_Fold]
    is_target: Labels
    speakers: Speakers

    @classmethod
    def of(cls, data: FittingData, speaker_of_clip: Rows) -> "_Panel":
        trials, embeddings = data.development.trials, data.development.embeddings
        count = int(speaker_of_clip.max()) + 1
        enrol, test = speaker_of_clip[trials.enrol], speaker_of_clip[trials.test]

        def part(rows: Rows) -> Scored:
            chosen = Trials(trials.ids, trials.enrol[rows], trials.test[rows], labels[rows])
            return Scored.by_cosine(chosen, embeddings, "the development embeddings")

        labels, splits = trials.is_target, list(_splits(Speakers(enrol, test, count)))
        folds = [_Fold(replace(data, listed=part(fit)), part(held)) for fit, held in splits]
        order = np.concatenate([np.empty(0, int), *(held for _, held in splits)])
        return cls(folds, labels[order], Speakers(enrol[order], test[order], count))

    @property
    def scores(self) -> Scores:
        return np.concatenate([fold.held_out.scores for fold in self.folds])

    @property
    def is_calibrated(self) -> bool:
        return any(fold.held_out.terms for fold in self.folds)

    def judge(self, step: type[Step]) -> tuple[Verdict, "_Panel"]:
        """The verdict, and the panel on which to judge the next step."""
        try:
            above = replace(self, folds=[fold.after(step) for fold in self.folds])
            finding = self._weigh(above, step)
        except UserError as error:
            return Verdict(step, False, f"Part of the speakers cannot fit it. {error}"), self
        return Verdict(step, finding.helps, finding.reason), above if finding.helps else self

    def _weigh(self, above: "_Panel", step: type[Step]) -> Finding:
        if not self.folds:
            raise UserError("Too few trials join them.")
        if step is Rescaling:
            return informs(above.scores, self.is_target, self.speakers)
        return separates_better(above.scores, self.scores, self.is_target, self.speakers)


def _splits(speakers: Speakers) -> Iterator[tuple[Rows, Rows]]:
    """Trials to fit on and to hold out, for each two groups of speakers.

    A non-target trial has two speakers, so holding out one group at a time would lose most.
    """
    rng = np.random.default_rng(0)
    place = rng.permutation(speakers.count)
    sampled = np.flatnonzero(
        np.maximum(place[speakers.enrol], place[speakers.test]) < MOST_SPEAKERS
    )
    rows = rng.permutation(sampled)[:MOST_TRIALS]
    one, other = (place[side[rows]] % GROUPS for side in (speakers.enrol, speakers.test))
    # A trial inside one group is held out with the next group.
    partner = np.where(one == other, (one + 1) % GROUPS, other)
    for pair in combinations(range(GROUPS), 2):
        held_out = rows[np.isin(one, pair) & np.isin(partner, pair)]
        fitting = rows[~np.isin(one, pair) & ~np.isin(other, pair)]
        if len(held_out) and len(fitting):
            yield fitting, held_out

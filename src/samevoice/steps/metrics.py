"""`samevoice metrics`: error rates for a score file from any toolkit."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from samevoice.errors import UserError
from samevoice.scoring import Speakers, compare, evaluate
from samevoice.scoring.metrics import Result
from samevoice.steps.groups import with_groups
from samevoice.steps.labels import NO_SPEAKERS, read_labels, speakers_from_ids, with_labels
from samevoice.trials import Scores, Trials, find_rows, read_scores, read_trials

logger = logging.getLogger(__name__)


def metrics(
    scores_path: Path,
    trials_path: Path | None = None,
    against: Path | None = None,
    manifests: Sequence[Path] = (),
    p_target: float = 0.01,
    calibrated: bool = False,
) -> Result:
    """The result object for a score file. `against` adds a paired comparison with another."""
    trials, scores = read_scores(scores_path)
    if trials_path is not None:
        scored, trials = trials, read_trials(trials_path).with_both_classes(trials_path)
        scores = _in_trial_order(trials, scored, scores, scores_path)
    if trials.labels is None:
        raise UserError(f"{trials_path or scores_path} has no labels. Give --trials with labels.")
    known = with_labels(trials.ids.to_frame(), read_labels(manifests), required=bool(manifests))
    names = known["spk_id"] if manifests else speakers_from_ids(trials)
    speakers = None if names is None else Speakers.of(trials, names)
    result = evaluate(scores, trials.labels, speakers, p_target, calibrated)
    if manifests:
        result = with_groups(result, scores, trials, known)
    if against is not None:
        if speakers is None:
            raise UserError("A comparison resamples speakers. Name them with --manifest.")
        other = _in_trial_order(trials, *read_scores(against), against)
        result["comparison"] = compare(scores, other, trials.labels, speakers)
    if speakers is None:
        logger.info(NO_SPEAKERS)
    return result


def _in_trial_order(trials: Trials, scored: Trials, scores: Scores, path: Path) -> Scores:
    rows, size = find_rows(trials.ids, scored.ids, str(path)).astype(np.int64), len(scored.ids)
    wanted = rows[trials.enrol] * size + rows[trials.test]
    given = scored.enrol.astype(np.int64) * size + scored.test
    if np.array_equal(wanted, given):
        return scores
    order = np.argsort(given, kind="stable")
    given, scores = given[order], scores[order]
    if (clashes := np.flatnonzero((np.diff(given) == 0) & (np.diff(scores) != 0))).size:
        pair = " ".join(scored.ids.gather([*divmod(int(given[clashes[0]]), size)]))
        raise UserError(f"{path} gives two different scores for the trial '{pair}'.")
    places = np.searchsorted(given, wanted).clip(max=len(given) - 1)
    if (missing := np.flatnonzero(given[places] != wanted)).size:
        pair = " ".join(trials.ids.gather([trials.enrol[missing[0]], trials.test[missing[0]]]))
        raise UserError(f"{path} has no score for {len(missing):,} trials, such as '{pair}'.")
    return scores[places]

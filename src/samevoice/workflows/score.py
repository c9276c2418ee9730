"""`samevoice score` and `samevoice metrics`, for our embeddings and scores or any toolkit's."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from samevoice.embeddings import Embeddings, read_embeddings
from samevoice.errors import UserError
from samevoice.labels import read_labels, with_labels
from samevoice.report.text import results_table
from samevoice.scoring import Speakers, compare, evaluate, score_ladder
from samevoice.scoring.cosine import with_enrolments
from samevoice.scoring.ladder import CALIBRATED, check_steps
from samevoice.scoring.metrics import Result
from samevoice.scoring.roc import require_both_classes
from samevoice.storage import write_json
from samevoice.tables import numbered_lines, read_text
from samevoice.trials import Scores, Trials, find_rows, read_scores, read_trials, write_scores

logger = logging.getLogger(__name__)


def score(
    trials_path: Path,
    embeddings_path: Path,
    out: Path,
    cohort_path: Path | None = None,
    top_k: int = 300,
    steps: Sequence[str] | None = None,
    dev_trials: Path | None = None,
    dev_embeddings: Path | None = None,
    enrolment: Path | None = None,
    manifests: Sequence[Path] = (),
    p_target: float = 0.01,
) -> dict[str, Result]:
    """Write `scores.txt` and `metrics.json`. Without `steps`, a cohort means AS-norm alone."""
    if steps is None:
        steps = ["asnorm"] * bool(cohort_path) + ["calibration"] * bool(dev_trials)
    check_steps(steps, cohort_path is not None, dev_trials is not None)
    labels = read_labels(manifests)

    def read(path: Path) -> Embeddings:
        embeddings = read_embeddings(path)
        return replace(embeddings, clips=with_labels(embeddings.clips, labels))

    trials, embeddings = _checked_trials(trials_path), read(embeddings_path)
    if enrolment is not None:
        embeddings = with_enrolments(embeddings, _read_enrolment(enrolment))
    development = None
    if dev_trials is not None:
        listed = _checked_trials(dev_trials)
        source = read(dev_embeddings) if dev_embeddings else embeddings
        development = (
            listed,
            _embeddings_for(listed, source, str(dev_embeddings or embeddings_path)),
        )
    used = _embeddings_for(
        trials, embeddings, f"{embeddings_path}, though {trials_path} lists them"
    )
    cohort = read(cohort_path) if cohort_path else None
    name = trials_path.stem
    results = score_list(
        name, trials, used, out / "scores.txt", steps, cohort, top_k, development, p_target
    )
    write_json(out / "metrics.json", {name: results})
    return results


def score_list(
    name: str,
    trials: Trials,
    embeddings: Embeddings,
    scores_path: Path,
    steps: Collection[str],
    cohort: Embeddings | None,
    top_k: int,
    development: tuple[Trials, Embeddings] | None,
    p_target: float,
) -> dict[str, Result]:
    """Climb the ladder, write the last step's scores, and return each step's result."""
    ladder = score_ladder(trials, embeddings, steps, cohort, top_k, development)
    write_scores(scores_path, trials, list(ladder.values())[-1])
    if trials.labels is None:
        logger.info("%s has no labels, so there are scores and no error rates.", name)
        return {}
    names = embeddings.column("spk_id")
    speakers = None
    if names is not None:
        speakers = Speakers.of(trials, names.gather(find_rows(trials.ids, embeddings.ids, name)))
    results = {
        step: evaluate(scores, trials.labels, speakers, p_target, step in CALIBRATED)
        for step, scores in ladder.items()
    }
    logger.info("%s", results_table(name, results))
    return results


def _checked_trials(path: Path) -> Trials:
    trials = read_trials(path)
    if trials.labels is not None:
        require_both_classes(trials.labels, str(path))
    return trials


def _embeddings_for(trials: Trials, embeddings: Embeddings, source: str) -> Embeddings:
    """A row for each of the trials' ids, with the speakers that the ids reveal if none are set."""
    used = embeddings.take(find_rows(trials.ids, embeddings.ids, source))
    clips = used.clips.with_columns(ID=trials.ids)
    if used.column("spk_id") is None and (names := speakers_from_ids(trials)) is not None:
        clips = clips.with_columns(spk_id=names)
    return replace(used, clips=clips)


def speakers_from_ids(trials: Trials) -> pl.Series | None:
    """The part of each id that names its speaker, if some part agrees with every label."""
    for pattern in (
        r"^([^/]+)/",
        r"([^/]+)/[^/]+$",
        r"([^/]+)/[^/]+/[^/]+$",
        r"([^/-]+)[^/]*$",
        r"([^/_]+)[^/]*$",
    ):
        names = trials.ids.str.extract(pattern)
        if trials.labels is None or names.has_nulls():
            continue
        if not Speakers.of(trials, names).contradictions(trials.labels):
            return names
    return None


def _read_enrolment(path: Path) -> dict[str, list[str]]:
    """Kaldi's spk2utt: a model's name and its clips, on one line or several."""
    models: dict[str, list[str]] = {}
    for line, text in numbered_lines(read_text(path)).iter_rows():
        model, *clips = text.replace(",", " ").replace(";", " ").split()
        if not clips:
            raise UserError(f"{path}, line {line}: expected 'model clip [clip ...]'.")
        models.setdefault(model, []).extend(clips)
    if not models:
        raise UserError(f"{path} is empty; expected 'model clip [clip ...]' on each line.")
    return models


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
        scored, trials = trials, _checked_trials(trials_path)
        scores = _in_trial_order(trials, scored, scores, scores_path)
    if trials.labels is None:
        raise UserError(f"{trials_path or scores_path} has no labels. Give --trials with labels.")
    known = with_labels(trials.ids.to_frame(), read_labels(manifests), required=bool(manifests))
    names = known["spk_id"] if manifests else speakers_from_ids(trials)
    speakers = None if names is None else Speakers.of(trials, names)
    result = evaluate(scores, trials.labels, speakers, p_target, calibrated)
    if against is not None:
        if speakers is None:
            raise UserError("A comparison resamples speakers. Name them with --manifest.")
        other = _in_trial_order(trials, *read_scores(against), against)
        result["comparison"] = compare(scores, other, trials.labels, speakers)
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

"""`samevoice score`, for our embeddings or any toolkit's."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from samevoice.embeddings import Embeddings, read_embeddings
from samevoice.errors import UserError
from samevoice.io.outputs import Outputs, as_seen_from, claimed
from samevoice.io.storage import write_json
from samevoice.report.text import choice_notes, results_table, scores_note
from samevoice.scoring import Speakers, climb, evaluate
from samevoice.scoring.cosine import with_enrolments
from samevoice.scoring.ladder import Ladder, check_steps
from samevoice.scoring.metrics import Result
from samevoice.steps.groups import with_groups
from samevoice.steps.labels import NO_SPEAKERS, read_labels, speakers_from_ids, with_labels
from samevoice.steps.saved_back_end import SavedBackEnd
from samevoice.trials import Trials, find_rows, read_enrolment, read_trials, write_scores

logger = logging.getLogger(__name__)

SCORES, METRICS = "scores.txt", "metrics.json"
OUTPUTS = Outputs("score", results=(SCORES, METRICS))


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
    back_end: Path | None = None,
    speakers_are_new: bool = False,
) -> dict[str, Result]:
    """Write `scores.txt` and `metrics.json`.

    Without `steps`, a cohort means AS-norm and development trials mean calibration, and those
    trials decide which of the two are kept. A saved `back_end` takes the place of all steps.
    """
    if back_end and (steps or cohort_path or dev_trials):
        raise UserError(
            "--back_end is already fitted. Leave out --steps, --cohort and --dev_trials."
        )
    if speakers_are_new and not back_end:
        raise UserError("--speakers_are_new has a meaning only with --back_end.")
    insist = steps is not None or dev_trials is None
    if steps is None:
        inputs = {"asnorm": cohort_path, "calibration": dev_trials}
        steps = [step for step, given in inputs.items() if given]
    check_steps(steps, cohort_path is not None, dev_trials is not None)
    labels = read_labels(manifests)

    def read(path: Path) -> Embeddings:
        embeddings = read_embeddings(path)
        return replace(embeddings, clips=with_labels(embeddings.clips, labels))

    embeddings = read(embeddings_path)
    if enrolment is not None:
        embeddings = with_enrolments(embeddings, read_enrolment(enrolment))
    development = None
    if dev_trials is not None:
        source = read(dev_embeddings) if dev_embeddings else embeddings
        development = _listed(dev_trials, source, dev_embeddings or embeddings_path)
        if development[0].labels is None:
            raise UserError(f"{dev_trials} has no labels. Give --dev_trials with labels.")
    trials, used = _listed(trials_path, embeddings, embeddings_path)
    cohort = read(cohort_path) if cohort_path else None
    adapted = SavedBackEnd.read(back_end, used, speakers_are_new) if back_end else None
    with claimed(out, OUTPUTS, {"embeddings": as_seen_from(out, embeddings_path)}):
        ladder = climb(trials, used, steps, cohort, top_k, development, insist)
        if adapted:
            ladder = adapted.on_top_of(ladder, trials)
        (out / METRICS).unlink(missing_ok=True)
        results = report_ladder(trials_path.stem, trials, used, ladder, out / SCORES, p_target)
        if adapted:
            results = adapted.with_decisions(results, ladder, trials)
        if manifests and results:
            top = ladder.top
            results[top] = with_groups(results[top], ladder.scores[top], trials, used.clips)
        write_json(out / METRICS, {trials_path.stem: results})
    return results


def report_ladder(
    name: str,
    trials: Trials,
    embeddings: Embeddings,
    ladder: Ladder,
    scores_path: Path,
    p_target: float,
) -> dict[str, Result]:
    """Write the scores of the highest step that is kept, and show and return each step's result."""
    write_scores(scores_path, trials, ladder.scores[ladder.top])
    choices, results = _choices(ladder), {}
    if trials.labels is None:
        logger.info("%s has no labels, so there are scores and no error rates.", name)
    else:
        are_known = embeddings.column("spk_id") is not None
        speakers = Speakers.among(trials, embeddings.clips) if are_known else None
        for step, scores in ladder.scores.items():
            calibrated = step in ladder.verdicts and ladder.verdicts[step].step.calibrates
            result = evaluate(scores, trials.labels, speakers, p_target, calibrated)
            results[step] = result | choices[step]
        logger.info("%s", results_table(name, results))
        if not are_known:
            logger.info(NO_SPEAKERS)
    if ladder.verdicts:
        logger.info(
            "%s", "\n".join([*choice_notes(choices), scores_note(choices, scores_path.name)])
        )
    return results


def _choices(ladder: Ladder) -> dict[str, Result]:
    """What each result object says of the choice of steps. Cosine's speaks for the whole list."""
    choices: dict[str, Result] = {step: {} for step in ladder.scores}
    if ladder.verdicts or ladder.top != "cosine":
        choices["cosine"]["scores_file_holds"] = ladder.top
    for step, verdict in ladder.verdicts.items():
        if step not in ladder.scores:
            choices["cosine"].setdefault("not_fitted", {})[step] = verdict.reason
        elif verdict.reason:
            choices[step] |= {"kept": verdict.kept, "reason": verdict.reason}
    return choices


def _listed(path: Path, embeddings: Embeddings, source: Path) -> tuple[Trials, Embeddings]:
    """A list and a row for each of its ids, with the speakers that they reveal if none are set."""
    trials = read_trials(path).with_both_classes(path)
    rows = find_rows(trials.ids, embeddings.ids, f"{source}, though {path} lists them")
    used = embeddings.take(rows)
    clips = used.clips.with_columns(ID=trials.ids)
    if used.column("spk_id") is None and (names := speakers_from_ids(trials)) is not None:
        clips = clips.with_columns(spk_id=names)
    return trials, replace(used, clips=clips)

"""`samevoice score`, for our embeddings or any toolkit's."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from samevoice.embeddings import Embeddings, read_embeddings
from samevoice.errors import UserError
from samevoice.labels import read_labels, speakers_from_ids, with_labels
from samevoice.lists import numbered_lines
from samevoice.report.text import results_table
from samevoice.scoring import Speakers, evaluate, score_ladder
from samevoice.scoring.cosine import with_enrolments
from samevoice.scoring.ladder import CALIBRATED, check_steps
from samevoice.scoring.metrics import Result
from samevoice.storage import write_json
from samevoice.tables import read_text
from samevoice.trials import Scores, Trials, find_rows, read_trials, write_scores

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

    embeddings = read(embeddings_path)
    if enrolment is not None:
        embeddings = with_enrolments(embeddings, _read_enrolment(enrolment))
    development = None
    if dev_trials is not None:
        source = read(dev_embeddings) if dev_embeddings else embeddings
        development = _listed(dev_trials, source, dev_embeddings or embeddings_path)
    trials, used = _listed(trials_path, embeddings, embeddings_path)
    cohort = read(cohort_path) if cohort_path else None
    ladder = score_ladder(trials, used, steps, cohort, top_k, development)
    results = report_ladder(trials_path.stem, trials, used, ladder, out / "scores.txt", p_target)
    write_json(out / "metrics.json", {trials_path.stem: results})
    return results


def report_ladder(
    name: str,
    trials: Trials,
    embeddings: Embeddings,
    ladder: dict[str, Scores],
    scores_path: Path,
    p_target: float,
) -> dict[str, Result]:
    """Write the last step's scores, and show and return each step's result."""
    write_scores(scores_path, trials, list(ladder.values())[-1])
    if trials.labels is None:
        logger.info("%s has no labels, so there are scores and no error rates.", name)
        return {}
    are_known = embeddings.column("spk_id") is not None
    speakers = Speakers.among(trials, embeddings.clips) if are_known else None
    results = {
        step: evaluate(scores, trials.labels, speakers, p_target, step in CALIBRATED)
        for step, scores in ladder.items()
    }
    logger.info("%s", results_table(name, results))
    return results


def _listed(path: Path, embeddings: Embeddings, source: Path) -> tuple[Trials, Embeddings]:
    """A list and a row for each of its ids, with the speakers that they reveal if none are set."""
    trials = read_trials(path).checked(path)
    rows = find_rows(trials.ids, embeddings.ids, f"{source}, though {path} lists them")
    used = embeddings.take(rows)
    clips = used.clips.with_columns(ID=trials.ids)
    if used.column("spk_id") is None and (names := speakers_from_ids(trials)) is not None:
        clips = clips.with_columns(spk_id=names)
    return trials, replace(used, clips=clips)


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

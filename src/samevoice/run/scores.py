"""The score stage of a run: each trial list, with the back ends that validation bears out."""

from samevoice.experiment.setup import Experiment
from samevoice.io.storage import write_json
from samevoice.run.data import RunData
from samevoice.run.embeddings import read_run_embeddings
from samevoice.scoring import climb
from samevoice.steps.score import report_ladder


def score_run(experiment: Experiment, data: RunData) -> None:
    folder, settings = data.folder, experiment.settings
    sets = read_run_embeddings(experiment, data)
    test, cohort, valid_trials = sets["test"], sets.get("cohort"), data.validation_trials()
    development = (valid_trials, sets["valid"]) if valid_trials and "valid" in sets else None
    folder.metrics.unlink(missing_ok=True)
    metrics = {}
    for name in data.list_names:
        trials, path = data.test_trials(name), data.scores_path(name)
        ladder = climb(trials, test, settings.back_ends, cohort, settings.cohort_size, development)
        metrics[name] = report_ladder(name, trials, test, ladder, path, settings.p_target)
    write_json(folder.metrics, metrics)

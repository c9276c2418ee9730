"""The score stage of a run: each trial list, with the back ends that validation bears out."""

from pathlib import Path

from samevoice.experiment.setup import Experiment
from samevoice.io.storage import write_json
from samevoice.run.data import RunData
from samevoice.run.embeddings import read_run_embeddings
from samevoice.scoring import climb
from samevoice.steps.score import report_ladder


def score_run(experiment: Experiment, data: RunData) -> None:
    folder, settings = experiment.folder, experiment.settings
    sets = read_run_embeddings(experiment, data)
    test, cohort, valid_trials = sets["test"], sets.get("cohort"), data.validation_trials()
    development = (valid_trials, sets["valid"]) if valid_trials and "valid" in sets else None
    (folder / "metrics.json").unlink(missing_ok=True)
    metrics = {}
    for name in data.list_names:
        trials, path = data.test_trials(name), scores_path(folder, data, name)
        ladder = climb(trials, test, settings.back_ends, cohort, settings.cohort_size, development)
        metrics[name] = report_ladder(name, trials, test, ladder, path, settings.p_target)
    write_json(folder / "metrics.json", metrics)


def scores_path(run_folder: Path, data: RunData, list_name: str) -> Path:
    is_first = list_name == data.list_names[0]
    return run_folder / ("scores.txt" if is_first else f"scores-{list_name}.txt")

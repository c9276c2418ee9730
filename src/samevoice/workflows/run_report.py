"""The report stage of a training run."""

import json
import logging
from pathlib import Path

from samevoice.errors import UserError
from samevoice.inference.model import RECORD
from samevoice.storage import read_record
from samevoice.trials import read_scores
from samevoice.workflows.experiment import Experiment
from samevoice.workflows.run_data import SPLITS, RunData

logger = logging.getLogger(__name__)


def scores_path(run_folder: Path, data: RunData, list_name: str) -> Path:
    is_first = list_name == next(iter(data.record["trials"]))
    return run_folder / ("scores.txt" if is_first else f"scores-{list_name}.txt")


def write_run_report(experiment: Experiment, data: RunData) -> None:
    from samevoice.report.page import write_page
    from samevoice.report.run_figures import det_and_scores, learning_curves

    folder = experiment.folder
    if not (folder / "metrics.json").exists():
        raise UserError(f"{folder} has no scores. Start from --stage score.")
    metrics = json.loads((folder / "metrics.json").read_text(encoding="utf-8"))
    about = read_record(folder / "model" / RECORD)["about"]
    lists = []
    for name, trials in data.test_trials().items():
        if trials.labels is not None:
            scores = read_scores(scores_path(folder, data, name))[1]
            shown = {
                "name": name,
                "results": metrics[name],
                "figure": det_and_scores(scores, trials.labels),
            }
            lists.append(shown | data.record["trials"][name])
    data_rows = [["Part", "Speakers", "Clips", "Hours"]] + [
        [
            title,
            *(f"{data.record['counts'][split][key]:,}" for key in ("speakers", "clips", "hours")),
        ]
        for split, title in SPLITS.items()
    ]
    write_page(
        folder / "report.html",
        "run.html",
        title=experiment.config.name,
        is_synthetic=experiment.is_synthetic,
        lists=lists,
        about=about,
        curves=learning_curves(about["history"], about["kept_epochs"]),
        data_rows=data_rows,
        settings=experiment.config.flattened(),
    )
    logger.info(
        "The report is %s%s",
        folder / "report.html",
        " (a demo on synthetic data)." * experiment.is_demo,
    )

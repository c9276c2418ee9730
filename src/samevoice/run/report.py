"""The report stage of a run."""

import json
import logging

from samevoice.errors import UserError
from samevoice.experiment.setup import Experiment
from samevoice.io.storage import read_record
from samevoice.run.data import RunData
from samevoice.run.folder import SPLITS
from samevoice.trials import read_scores

logger = logging.getLogger(__name__)


def write_run_report(experiment: Experiment, data: RunData) -> None:
    from samevoice.report.page import write_page
    from samevoice.run.figures import det_and_scores, learning_curves

    folder = data.folder
    try:
        metrics = json.loads(folder.metrics.read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError) as error:
        raise UserError(
            f"{folder.metrics} is missing or damaged. Start from --stage score."
        ) from error
    about = read_record(folder.model_record)["about"]
    lists = []
    for name, sizes in data.record["trials"].items():
        if (labels := data.test_trials(name).labels) is not None:
            path = data.scores_path(name)
            shown = {"figure": det_and_scores(read_scores(path)[1], labels), "file": path.name}
            lists.append({"name": name, "results": metrics[name], **shown, **sizes})
    data_rows = [["Part", "Speakers", "Clips", "Hours"]]
    for split, title in SPLITS.items():
        counts = data.record["counts"][split]
        data_rows.append([title, *(f"{counts[key]:,}" for key in ("speakers", "clips", "hours"))])
    write_page(
        folder.report,
        "run/templates/run.html",
        title=experiment.config.name,
        is_synthetic=experiment.is_synthetic,
        lists=lists,
        about=about,
        curves=learning_curves(about["history"], about["kept_epochs"]),
        data_rows=data_rows,
        left_out=data.record.get("left_out", {}),
        drawn=data.record.get("drawn", {}).get("test"),
        settings=experiment.config.flattened(),
    )
    caveat = " (a demo on synthetic data)." if experiment.is_demo else ""
    logger.info("The report is %s%s", folder.report, caveat)

"""Training a finished run further, with its model and results kept beside the new ones."""

import logging

from samevoice.config.settings import Settings
from samevoice.errors import UserError
from samevoice.io.storage import read_record
from samevoice.run.folder import RunFolder
from samevoice.training.fit import checkpoint_path

logger = logging.getLogger(__name__)


def make_room(folder: RunFolder, stages: list[Settings]) -> None:
    """Move the finished model and its results aside, if `more_epochs` has grown since."""
    if not folder.model_record.exists():
        return
    about = read_record(folder.model_record)["about"]
    added = len(stages[0].more_epochs) - len(about["settings"].get("more_epochs", []))
    if added <= 0:
        return
    finished = stages[:-added]
    for number, settings in enumerate(finished, start=1):
        path = checkpoint_path(folder.checkpoints, number)
        if settings.number_of_epochs and not path.exists():
            raise UserError(
                f"more_epochs continues from {path}, which is gone. Train with --initial_model "
                f"{folder.root} in another --output_folder instead."
            )
    earlier = folder.earlier(sum(settings.number_of_epochs for settings in finished))
    earlier.root.mkdir(parents=True, exist_ok=True)
    scores = folder.root.glob(folder.scores("*", is_first_list=False).name)
    results = [folder.report, folder.metrics, folder.scores("", is_first_list=True), *scores]
    # The model goes last, so that a run that is killed meanwhile comes back here.
    for path in (*results, folder.model):
        if path.exists():
            path.replace(earlier.root / path.name)
    logger.info(
        "The finished model and its results are now in %s. Training goes on from its weights; "
        "the optimiser and lr_annealing start afresh, for the added epochs alone.",
        earlier.root,
    )

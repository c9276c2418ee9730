"""Train a model from settings and data: a whole run, or one cell of a study."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from samevoice.config.settings import Settings
from samevoice.inference.model import Model
from samevoice.io.weights import weights_of
from samevoice.runtime.hardware import Hardware
from samevoice.training.batches import TrainingData
from samevoice.training.choice import Candidate
from samevoice.training.stage import Stage, Validate
from samevoice.training.watch import Watch

logger = logging.getLogger(__name__)


def checkpoint_path(save_folder: Path, stage_number: int) -> Path:
    return save_folder / f"stage-{stage_number}.ckpt"


def fit(
    stages: Sequence[Settings],
    data: TrainingData,
    hardware: Hardware,
    validate: Validate | None = None,
    save_folder: Path | None = None,
    loggers: Sequence[Any] = (),
) -> Model:
    """Each stage starts from the weights that the one before kept. Continues from `save_folder`."""
    # A stage that cannot follow the first is refused before any time is spent on the first.
    first = Stage.of(stages[0], data, hardware, validate)
    later = [first.followed_by(settings) for settings in stages[1:]]

    history: list[dict[str, Any]] = []
    reasons, rank_counts = [], []
    epochs_before = 0
    kept = Candidate("the starting model", [0], weights_of(first.modules) if validate else {})
    starting_points = [kept]
    for number, stage in enumerate([first, *later], start=1):
        if stage is not first and kept.weights:
            stage.modules.load_state_dict(kept.weights)
        checkpoint, watch = None, None
        if save_folder is not None:
            checkpoint = checkpoint_path(save_folder, number)
            watch = Watch(stage.batches.settings, len(stage.batches), loggers, epochs_before)
        progress = stage.train(checkpoint, watch)
        rank_counts += progress.ranks
        rows = [row for row in progress.history if row["epoch"] or stage is first]
        history += [row | {"epoch": epochs_before + row["epoch"]} for row in rows]
        if progress.epochs_done:
            kept, reason = stage.keep(progress, epochs_before, starting_points)
            reasons.append(f"Stage {number}: {reason}" if later else reason)
            if kept.epochs != [0]:
                starting_points.append(replace(kept, name=f"the model of stage {number}"))
        epochs_before += progress.epochs_done
        if number < len(stages):
            stage.free_device()

    processors = dict.fromkeys(str(each.batches.hardware) for each in (first, *later))
    about = {
        "history": history,
        "kept_epochs": kept.epochs,
        "kept_because": " ".join(reasons) or "No epoch was trained.",
        "hardware": ", then ".join(processors),
        "ranks": list(dict.fromkeys(rank_counts)),
    }
    if save_folder is not None:
        logger.info("%s", about["kept_because"])
    return replace(stage.model, about=stage.model.about | about)

"""Train a model from settings and data: a whole run, or one cell of a study."""

import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from samevoice import ranks
from samevoice.errors import Interrupted
from samevoice.hardware import Hardware
from samevoice.inference.model import Model
from samevoice.settings import Settings
from samevoice.training.assembly import initial_model, with_heads
from samevoice.training.batches import Batches, TrainingData
from samevoice.training.brain import SpeakerBrain
from samevoice.training.progress import deferred_signals
from samevoice.weights import Weights, load_into, weights_of

logger = logging.getLogger(__name__)


def fit(
    stages: Sequence[Settings],
    data: TrainingData,
    hardware: Hardware,
    validate: Callable[[Model], float] | None = None,
    save_folder: Path | None = None,
) -> Model:
    """Each stage starts from the weights that the one before kept. Continues from `save_folder`."""
    history: list[dict[str, Any]] = []
    kept_epochs: list[int] = []
    weights: Weights = {}
    for number, settings in enumerate(stages, start=1):
        batches, model = Batches(data, settings, hardware), initial_model(settings)
        modules = with_heads(model, settings, batches.classes, data.clips["language"].n_unique())
        if weights:
            source = "the first stage (second_stage must keep the network and speeds)"
            load_into(modules, weights, source)
        brain = SpeakerBrain(
            dict(modules),
            batches,
            validate and _with_shared_statistics(validate, model),
            save_folder and save_folder / f"stage-{number}.ckpt",
        )
        _run(brain, model)
        before = sum(earlier.number_of_epochs for earlier in stages[: number - 1])
        rows = [row for row in brain.progress.history if row["epoch"] or number == 1]
        history += [row | {"epoch": before + row["epoch"]} for row in rows]
        kept = brain.progress.kept_epochs or [settings.number_of_epochs]
        kept_epochs = [before + epoch for epoch in kept]
        weights = weights_of(modules) if number < len(stages) else {}
    about = {"history": history, "kept_epochs": kept_epochs, "hardware": str(hardware)}
    return replace(model, about=model.about | about)


def _with_shared_statistics(
    validate: Callable[[Model], float], model: Model
) -> Callable[[], float]:
    def validate_now() -> float:
        _share_statistics(model)
        return validate(model)

    return validate_now


def _share_statistics(model: Model) -> None:
    """Each rank keeps batch-norm statistics of its own. The first rank's are the model's."""
    if ranks.count() > 1:
        for statistic in model.encoder.buffers():
            torch.distributed.broadcast(statistic, src=0)


def _run(brain: SpeakerBrain, model: Model) -> None:
    progress, is_own_run = brain.progress, brain.checkpoint is not None
    if is_own_run:
        work = f"{model.parameter_count / 1e6:.1f}M parameters for {brain.total_steps:,} steps"
        logger.info("Training %s on %s.", work, brain.hardware)
    if progress.epochs_done or progress.step:
        logger.info("Continuing after %d epochs and %d steps.", progress.epochs_done, progress.step)
    epochs = range(progress.epochs_done + 1, brain.settings.number_of_epochs + 1)
    with deferred_signals(enabled=is_own_run) as brain.signals:
        brain.fit(epochs, brain.batches, progressbar=is_own_run and sys.stderr.isatty())
    if brain.signals:
        raise Interrupted(brain.signals[0])
    if progress.kept:
        brain.modules.load_state_dict(progress.kept)
    _share_statistics(model)

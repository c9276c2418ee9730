"""Train a model from settings and data: a whole run, or one cell of a study."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from samevoice import ranks
from samevoice.descriptions import build
from samevoice.errors import Interrupted, UserError
from samevoice.hardware import Hardware
from samevoice.inference.loading import load_model
from samevoice.inference.model import Model
from samevoice.models.heads import LanguageAdversary
from samevoice.settings import EmbeddingSettings, Settings
from samevoice.training.batches import Batches, TrainingData, augmentations_of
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
            load_into(
                modules, weights, "the first stage (second_stage must keep the network and speeds)"
            )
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
        kept_epochs = [
            before + epoch for epoch in brain.progress.kept_epochs or [settings.number_of_epochs]
        ]
        weights = weights_of(modules) if number < len(stages) else {}
    about = {"history": history, "kept_epochs": kept_epochs, "hardware": str(hardware)}
    return replace(model, about=model.about | about)


def initial_model(settings: Settings) -> Model:
    """The untrained network, or `initial_model`, whose own network then replaces the YAML's."""
    torch.manual_seed(settings.seed)
    options = EmbeddingSettings(**settings.section(EmbeddingSettings))
    if settings.initial_model is None:
        network = {key: getattr(settings, key) for key in ("compute_features", "embedding_model")}
        return Model.build(network, options=options)
    loaded = load_model(settings.initial_model)
    return Model(
        loaded.encoder, loaded.network, options, about={"starting_point": settings.initial_model}
    )


def with_heads(model: Model, settings: Settings, classes: int, languages: int) -> nn.ModuleDict:
    with _blaming("embedding_model does not fit compute_features"):
        size = model.encoder.embedding_size()
    with _blaming("classifier"):
        classifier = build(settings.classifier)(size, classes)
    modules = nn.ModuleDict({"encoder": model.encoder, "classifier": classifier})
    if settings.language_adversary:
        if languages < 2:
            raise UserError("language_adversary needs training clips in at least two languages.")
        modules["adversary"] = LanguageAdversary(size, languages, settings.language_adversary)
    has_batch_norm = any("BatchNorm" in type(part).__name__ for part in modules.modules())
    if has_batch_norm and (not settings.sentence_len or settings.batch_size < 2 * ranks.count()):
        raise UserError(
            "This network has batch norm, so it needs a sentence_len, and a batch_size of at "
            "least 2 for each process."
        )
    return modules


def check_recipe(settings: Settings) -> Model:
    """Build everything once, so that a mistake in the YAML shows before any data is read."""
    model = initial_model(settings)
    modules = with_heads(model, settings, classes=2, languages=2)
    with _blaming("classifier"):
        embeddings = torch.ones(2, model.encoder.embedding_size())
        modules["classifier"](embeddings, torch.arange(2), torch.tensor(1.0))
    with _blaming("opt_class"):
        build(settings.opt_class)(modules.parameters())
    with _blaming("lr_annealing"):
        if settings.lr_annealing:
            float(build(settings.lr_annealing)(0, 1))
    with _blaming("spec_augment"):
        if settings.spec_augment:
            build(settings.spec_augment)(torch.ones(2, 10, 10))
    if (augmentations_of(settings) or settings.speaker_speeds) and not settings.sentence_len:
        raise UserError("Augmentation needs crops of one length. Set sentence_len.")
    if settings.batch_size % ranks.count():
        raise UserError(f"batch_size must be a multiple of the {ranks.count()} processes.")
    return model


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, RuntimeError, ArithmeticError) as error:
        raise UserError(f"{key}: {error}") from error


def _with_shared_statistics(
    validate: Callable[[Model], float], model: Model
) -> Callable[[], float]:
    def validate_now() -> float:
        share_statistics(model)
        return validate(model)

    return validate_now


def share_statistics(model: Model) -> None:
    """Each rank keeps batch-norm statistics of its own. The first rank's are the model's."""
    if ranks.count() > 1:
        for statistic in model.encoder.buffers():
            torch.distributed.broadcast(statistic, src=0)


def _run(brain: SpeakerBrain, model: Model) -> None:
    progress, is_own_run = brain.progress, brain.checkpoint is not None
    if is_own_run:
        logger.info(
            "Training %.1fM parameters for %s steps on %s.",
            model.parameter_count / 1e6,
            f"{brain.total_steps:,}",
            brain.hardware,
        )
    if progress.epochs_done or progress.step:
        logger.info("Continuing after %d epochs and %d steps.", progress.epochs_done, progress.step)
    epochs = range(progress.epochs_done + 1, brain.settings.number_of_epochs + 1)
    with deferred_signals(enabled=is_own_run) as brain.signals:
        brain.fit(epochs, brain.batches, progressbar=is_own_run and sys.stderr.isatty())
    if brain.signals:
        raise Interrupted(brain.signals[0])
    if progress.kept:
        brain.modules.load_state_dict(progress.kept)
    share_statistics(model)

"""One stage of training: what it trains, and which weights it keeps."""

import gc
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
from torch import nn

from samevoice.config.settings import Settings
from samevoice.errors import Interrupted, UserError
from samevoice.inference.model import Model
from samevoice.io.weights import load_into, weights_of
from samevoice.runtime import ranks
from samevoice.runtime.hardware import Hardware, choose_hardware
from samevoice.training.assembly import initial_model, with_heads
from samevoice.training.batches import Batches, TrainingData
from samevoice.training.brain import SpeakerBrain
from samevoice.training.checkpoints import deferred_signals
from samevoice.training.choice import Candidate, Validation, choose
from samevoice.training.progress import Progress
from samevoice.training.watch import Watch

logger = logging.getLogger(__name__)

Validate = Callable[[Model], Validation]


@dataclass(frozen=True)
class Stage:
    """`modules` are the encoder and its heads. `validations` go by the stage's own epochs."""

    batches: Batches
    model: Model
    modules: nn.ModuleDict
    validate: Validate | None
    validations: dict[int, Validation] = field(default_factory=dict)

    @classmethod
    def of(
        cls, settings: Settings, data: TrainingData, hardware: Hardware, validate: Validate | None
    ) -> "Stage":
        batches, model = Batches(data, settings, hardware), initial_model(settings)
        modules = with_heads(model, settings, batches.classes, data.clips["language"].n_unique())
        return cls(batches, model, modules, validate)

    def followed_by(self, settings: Settings) -> "Stage":
        hardware = self.batches.hardware
        if settings.precision != self.batches.settings.precision:
            hardware = choose_hardware(str(hardware.device), settings.precision)
        following = Stage.of(settings, self.batches.data, hardware, self.validate)
        source = "the first stage (second_stage must keep the network, heads and speeds)"
        load_into(following.modules, self.modules.state_dict(), source)
        augmentations = self.batches.augmentations + following.batches.augmentations
        if len({each.copy_share for each in augmentations if each.copy_share}) > 1:
            raise UserError(
                "second_stage cannot change the codec's share, since the compressed copies are "
                "made once. Change the codec's weight instead."
            )
        return following

    def train(self, checkpoint: Path | None, watch: Watch | None) -> Progress:
        def eer_now() -> float:
            validation = self.validations[len(brain.progress.history)] = self._validation()
            return validation.roc.eer

        validate = None if self.validate is None else eer_now
        brain = SpeakerBrain(dict(self.modules), self.batches, validate, checkpoint, watch)
        progress = brain.progress
        is_own_run = checkpoint is not None
        if is_own_run:
            millions = self.model.parameter_count / 1e6
            work = f"{millions:.1f}M parameters for {brain.total_steps:,} steps"
            logger.info("Training %s on %s.", work, brain.hardware)
        if progress.epochs_done or progress.step:
            done = f"{progress.epochs_done} epochs and {progress.step} steps"
            logger.info("Continuing after %s.", done)
        epochs = range(progress.epochs_done + 1, brain.settings.number_of_epochs + 1)
        with deferred_signals(enabled=is_own_run) as brain.signals:
            try:
                brain.fit(epochs, brain.batches, progressbar=False)
            finally:
                if watch is not None:
                    watch.close()
        if brain.signals:
            raise Interrupted(brain.signals[0])
        return progress

    def keep(
        self, progress: Progress, epochs_before: int, starting_points: list[Candidate]
    ) -> tuple[Candidate, str]:
        """Put the weights to keep into the modules, and say which they are and why."""
        epochs = [epochs_before + n for n in progress.averaged_epochs or [progress.epochs_done]]
        is_average = len(epochs) > 1
        name = f"the mean of epochs {epochs[0]} to {epochs[-1]}" if is_average else "the last epoch"
        kept = Candidate(name, epochs, progress.average or weights_of(self.modules))
        reason = f"Training kept {name}, with no validation speakers to judge it."
        if self.validate is not None:
            best, rivals = epochs_before + progress.best_epoch, list(starting_points)
            if progress.best and [best] != epochs:
                rivals.append(
                    Candidate(f"epoch {best}", [best], progress.best, progress.epochs_done)
                )
            kept, reason = choose(kept, rivals, partial(self._validation_of, epochs_before))
        self.modules.load_state_dict(kept.weights)
        self._share_statistics()
        return kept, reason

    def free_device(self) -> None:
        """The Brain, with its optimiser and graphs, lies in reference cycles."""
        self.modules.cpu()
        gc.collect()
        torch.cuda.empty_cache()

    def _validation_of(self, epochs_before: int, candidate: Candidate) -> Validation:
        own_epoch = candidate.epochs[0] - epochs_before
        if len(candidate.epochs) == 1 and own_epoch in self.validations:
            return self.validations[own_epoch]
        self.modules.load_state_dict(candidate.weights)
        return self._validation()

    def _validation(self) -> Validation:
        assert self.validate is not None
        self._share_statistics()
        # All ranks must make the same choice, whatever their rounding.
        return ranks.gather(self.validate(self.model))[0]

    def _share_statistics(self) -> None:
        """Each rank keeps batch-norm statistics of its own. The first rank's are the model's."""
        if ranks.count() > 1:
            for statistic in self.model.encoder.buffers():
                torch.distributed.broadcast(statistic, src=0)

"""The Brain that trains every encoder."""

import logging
import math
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import speechbrain as sb
import torch
from torch import Tensor, nn

from samevoice.config.descriptions import build, tag_of
from samevoice.errors import Interrupted, UserError
from samevoice.runtime import ranks
from samevoice.training.annealing import StockAnnealing, annealing_of
from samevoice.training.batches import Batch, Batches, Crops
from samevoice.training.checkpoints import load_checkpoint, save_checkpoint
from samevoice.training.compiling import Compilation
from samevoice.training.graphs import GraphedBackpropagation
from samevoice.training.progress import Progress
from samevoice.training.schedules import ramp
from samevoice.training.stock_head import StockHead
from samevoice.training.watch import Figures, Watch

logger = logging.getLogger(__name__)

STEPS_BETWEEN_GPU_READS = 50
FEWEST_STEPS_TO_COMPILE = 20_000
FEWEST_VALIDATIONS, STEPS_WORTH_VALIDATING = 10, 200


class SpeakerBrain(sb.Brain):
    """`modules` are `encoder`, `classifier` and perhaps `adversary`.

    `validate` returns the encoder's EER on held-out speakers. Without a `checkpoint`, nothing is
    written.
    """

    def __init__(
        self,
        modules: dict[str, nn.Module],
        batches: Batches,
        validate: Callable[[], float] | None = None,
        checkpoint: Path | None = None,
        watch: Watch | None = None,
    ) -> None:
        self.batches, self.settings, self.hardware = batches, batches.settings, batches.hardware
        self.validate, self.checkpoint, self.watch = validate, checkpoint, watch
        # Ranks are joined by `ranks.average`, which also works on CPUs and under CUDA graphs.
        run_opts = {"device": str(self.hardware.device)}
        super().__init__(modules, build(self.settings.opt_class), run_opts=run_opts)
        self.scaler = torch.GradScaler(self.device_type, enabled=self.hardware.precision == "fp16")
        self.spec_augment = build(self.settings.spec_augment)
        self.batches_per_update = self.settings.grad_accumulation_factor or 1
        self.total_steps = self.settings.number_of_epochs * len(batches)
        self.learned = [weight for weight in self.modules.parameters() if weight.requires_grad]
        self.ramp, self.loss_sum = torch.zeros(2, device=self.device).unbind()
        self.tally = getattr(self.modules.classifier, "tally", torch.zeros(2))
        self.rate = 0.0
        self.progress, self.signals = Progress(), list[int]()
        self.init_optimizers()
        self.saved_parts = {key: getattr(self, key) for key in ("modules", "optimizer", "scaler")}
        self.annealing = annealing_of(build(self.settings.lr_annealing), self.optimizer)
        if isinstance(self.annealing, StockAnnealing):
            self.saved_parts["lr_annealing"] = self.annealing
        if checkpoint is not None and checkpoint.exists():
            is_averaging = self.settings.average_last_epochs > 0
            self.progress = load_checkpoint(checkpoint, self.saved_parts, is_averaging)

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        return self.compilation.encoder(batch.waves, batch.lengths, self.spec_augment)

    def compute_objectives(self, embeddings: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        loss = self.modules.classifier(embeddings, batch.speakers, self.ramp)
        if "adversary" in self.modules:
            loss = loss + self.modules.adversary(embeddings, batch.languages, self.ramp)
        return loss

    def fit_batch(self, crops: Crops) -> Tensor:
        """One batch. With our own parts, nothing in it waits for a GPU."""
        done = self.progress.epochs_done * len(self.batches) + self.step - 1
        self.ramp.fill_(ramp(done / self.total_steps, *self.settings.margin_ramp or (0, 0)))
        self.annealing.before_batch(done, self.total_steps)
        self.rate = float(self.optimizer.param_groups[0]["lr"])
        if (self.step - 1) % self.batches_per_update == 0:
            self.seed(done)
            self.idle = self.modules.encoder.begin_step()
        self.seed(done, ranks.rank() + 1)

        batch = crops.augmented()
        loss = self.compilation.run(lambda: self.backpropagate(batch), self.optimizer.zero_grad)
        self.loss_sum += loss
        if not self.hardware.is_gpu or self.step % STEPS_BETWEEN_GPU_READS == 0:
            self.read_loss()
        if self.step % self.batches_per_update == 0 or self.step == len(self.batches):
            for weight in self.idle:
                weight.grad = None
            self.optimizers_step()
            self.save_if_due()
        return loss

    def seed(self, *place: int) -> None:
        """Dropout and masks follow from the step, so a checkpoint needs no random state."""
        seed = int(np.random.SeedSequence([self.settings.seed, *place]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        random.seed(seed)
        if self.hardware.is_gpu:
            torch.cuda.manual_seed(seed)

    def backpropagate_eagerly(self, batch: Batch) -> Tensor:
        with self.hardware.autocast(cache_weights=False):
            embeddings = self.compute_forward(batch, sb.Stage.TRAIN)
            loss = self.compute_objectives(embeddings, batch, sb.Stage.TRAIN)
        share = loss / self.batches_per_update if self.batches_per_update > 1 else loss
        self.scaler.scale(share).backward()
        return loss.detach()

    def optimizers_step(self) -> None:
        ranks.average([weight.grad for weight in self.learned if weight.grad is not None])
        if self.settings.max_grad_norm:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.learned, self.settings.max_grad_norm, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        self.annealing.after_update()

    def init_optimizers(self) -> None:
        head = list(self.modules.classifier.parameters())
        others = [weight for weight in self.learned if not any(weight is own for own in head)]
        groups: list[dict[str, Any]] = [{"params": others}, {"params": head}]
        if self.settings.classifier_weight_decay is not None:
            groups[1]["weight_decay"] = self.settings.classifier_weight_decay
        self.optimizer = self.opt_class(groups)

    def make_dataloader(self, dataset: Batches, stage: sb.Stage, **_: Any) -> Batches:
        return dataset

    def on_fit_start(self) -> None:
        encoder, wanted = self.modules.encoder, self.settings.compile
        is_long = self.hardware.is_gpu and self.total_steps >= FEWEST_STEPS_TO_COMPILE
        compiles = bool(self.settings.sentence_len and (is_long if wanted == "auto" else wanted))
        self.compilation = Compilation(encoder, compiles, is_demanded=wanted is True)
        self.backpropagate: Callable[[Batch], Tensor] = self.backpropagate_eagerly
        if self.hardware.is_gpu and self.settings.cuda_graphs and self.can_be_recorded():
            self.backpropagate = GraphedBackpropagation(self.backpropagate_eagerly, self.learned)
        if self.validate is not None and not self.progress.history:
            eer = self.validate()
            self.progress.history.append({"epoch": 0, "loss": None, "valid_eer": eer})
            logger.info("Before training: validation EER %.2f%%", 100 * eer)
        self.saved_at = time.monotonic()

    def can_be_recorded(self) -> bool:
        """Stock parts wait for the host, and a replay replaces gradients that should add up."""
        return (
            self.modules.encoder.exact_under_padding
            and not isinstance(self.modules.classifier, StockHead)
            and "speechbrain" not in str(tag_of(self.settings.spec_augment))
            and self.batches.wav_augment is None
            and self.batches_per_update == 1
        )

    def on_stage_start(self, stage: sb.Stage, epoch: int) -> None:
        self.step = self.batches.first_step = self.progress.step
        self.batches.epoch = epoch
        self.loss_sum.fill_(self.progress.loss_sum)
        self.tally.copy_(torch.tensor(self.progress.tally))
        if ranks.count() not in self.progress.ranks:
            self.progress.ranks.append(ranks.count())
        if self.watch is not None:
            self.watch.start_epoch(epoch, self.step)

    def update_average(self, loss: Tensor, average: float) -> float:
        return self.progress.loss_sum / max(1, self.progress.step)

    def save_if_due(self) -> None:
        if signal_number := ranks.highest(max(self.signals, default=0)):
            self.read_loss()
            self.save()
            raise Interrupted(signal_number)
        if 0 < 60 * self.settings.ckpt_interval_minutes < time.monotonic() - self.saved_at:
            self.read_loss()
            self.save()

    def read_loss(self) -> None:
        self.progress.step, self.progress.loss_sum = self.step, self.loss_sum.item()
        if not math.isfinite(self.progress.loss_sum):
            raise self.diverged()
        self.progress.tally = self.tally.tolist()
        if self.watch is not None:
            self.watch.note(self.step, self.figures(self.progress.loss_sum / self.step))

    def figures(self, loss: float) -> Figures:
        right, answers = self.progress.tally
        return Figures(self.rate, loss, right / answers if answers else None)

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int) -> None:
        self.read_loss()
        self.check_weights()
        progress = self.progress
        last, averaged = self.settings.number_of_epochs, self.settings.average_last_epochs
        loss = float(np.mean(ranks.gather(progress.loss_sum))) / self.step
        valid_eer = self.validate() if self.validate and self.is_validated(epoch) else None
        row = {"epoch": epoch, "loss": loss, "valid_eer": valid_eer}
        progress.history.append(row)
        figures = self.figures(loss)
        self.annealing.after_epoch(epoch, loss if valid_eer is None else valid_eer)
        progress.tally = [0.0, 0.0]
        progress.epochs_done, progress.step, progress.loss_sum = epoch, 0, 0.0
        if averaged and epoch > last - averaged:
            progress.add_to_average(self.modules)
        if valid_eer is not None:
            progress.note_if_best(self.modules)
        self.save()
        if self.watch is not None:
            self.watch.end_epoch(figures, valid_eer)

    def is_validated(self, epoch: int) -> bool:
        """Validating each of many short epochs would cost about as much as training them."""
        last = self.settings.number_of_epochs
        every = min(last // FEWEST_VALIDATIONS, STEPS_WORTH_VALIDATING // len(self.batches))
        return isinstance(self.annealing, StockAnnealing) or (last - epoch) % max(1, every) == 0

    def save(self) -> None:
        if self.checkpoint is not None:
            self.check_weights()
            save_checkpoint(self.checkpoint, self.progress, self.saved_parts)
        self.saved_at = time.monotonic()

    def check_weights(self) -> None:
        sums = [value.sum() for value in self.modules.state_dict().values()]
        if not torch.stack(sums).isfinite().all():
            raise self.diverged()

    def diverged(self) -> UserError:
        kept = self.checkpoint is not None and self.checkpoint.exists()
        return UserError(
            f"The loss is not finite by step {self.step} of epoch {self.batches.epoch}. "
            + (f"The last good state is kept in {self.checkpoint}. " if kept else "")
            + "Lower the learning rate or use --precision fp32, in a new output folder."
        )

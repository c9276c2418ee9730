"""Show how a training goes: a bar on a terminal, lines in a log, and SpeechBrain's loggers."""

import logging
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from speechbrain.utils.distributed import MainProcessContext
from tqdm import tqdm

from samevoice.config.descriptions import build
from samevoice.config.settings import Settings
from samevoice.errors import UserError
from samevoice.runtime import ranks

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 60


class Figures(NamedTuple):
    """`loss` and `accuracy` are means over the epoch so far. A user's head may count no hits."""

    rate: float
    loss: float
    accuracy: float | None

    def __str__(self) -> str:
        accuracy = "" if self.accuracy is None else f", accuracy {self.accuracy:.1%}"
        return f"loss {self.loss:.3f}{accuracy}, rate {self.rate:.2e}"


def train_loggers(settings: Settings, train_log: Path) -> list[Any]:
    """The run's own log, and `train_logger` unless that writes the same file."""
    if ranks.rank():
        return []
    # On being imported, the module warns of a package that only its figures need.
    stock_logger = logging.getLogger("speechbrain.utils.train_logger")
    stock_logger.addFilter(lambda record: "torchvision" not in record.getMessage())
    from speechbrain.utils.train_logger import FileTrainLogger

    own, given = FileTrainLogger(train_log), build(settings.train_logger)
    if given is None:
        return [own]
    if not hasattr(given, "log_stats"):
        raise UserError("train_logger needs a method log_stats, as SpeechBrain's loggers have.")
    if not isinstance(given, FileTrainLogger):
        return [own, given]
    path = Path(given.save_file)
    path.parent.mkdir(parents=True, exist_ok=True)
    return [given] if path.resolve() == train_log.resolve() else [own, given]


class Watch:
    """One stage, of `steps` an epoch. It is told only what the Brain has read anyway."""

    def __init__(
        self, settings: Settings, steps: int, loggers: Sequence[Any], epochs_before: int
    ) -> None:
        self.settings, self.steps, self.loggers = settings, steps, loggers
        self.epochs_before = epochs_before
        self.has_bar = sys.stderr.isatty() and not settings.noprogressbar and ranks.rank() == 0
        self.bar = tqdm(disable=True)
        self.began: tuple[float, int] | None = None

    def start_epoch(self, epoch: int, step: int) -> None:
        self.epoch, self.step, self.first_step = epoch, step, step
        self.epoch_began = self.read_at = self.told_at = time.monotonic()
        self.began = self.began or (self.epoch_began, self._steps_done())
        self.bar = tqdm(
            desc=self._title(),
            total=self.steps,
            initial=step,
            bar_format="{desc}: {percentage:.0f}%{postfix} |{bar}|",
            dynamic_ncols=True,
            leave=False,
            disable=not self.has_bar,
        )

    def note(self, step: int, figures: Figures) -> None:
        self.step, self.read_at = step, time.monotonic()
        if self.has_bar:
            self.bar.set_postfix_str(f"{figures}, {self._pace()}", refresh=False)
            self.bar.update(step - self.bar.n)
        elif self.read_at - self.told_at >= SECONDS_BETWEEN_LINES:
            self.told_at = self.read_at
            place = f"{self._title()}, step {step:,} of {self.steps:,}"
            logger.info("%s: %s, %s", place, figures, self._pace())

    def end_epoch(self, figures: Figures, valid_eer: float | None) -> None:
        self.close()
        eer = "" if valid_eer is None else f", validation EER {valid_eer:.2%}"
        logger.info("%s: %s%s, %s", self._title(), figures, eer, self._pace())
        epoch = self.epochs_before + self.epoch
        meta = {
            "epoch": epoch,
            "lr": figures.rate,
            "crops_per_second": round(self._crops_per_second()),
            "minutes_left": round(self._seconds_left() / 60),
        }
        train = {"loss": figures.loss}
        if figures.accuracy is not None:
            train["accuracy"] = figures.accuracy
        valid = None if valid_eer is None else {"EER": float(valid_eer)}
        for each in self.loggers:
            is_tensorboard = hasattr(each, "global_step") and hasattr(each, "writer")
            if is_tensorboard:
                # It counts its own calls, and would draw a continued run over its beginning.
                counts = {"train": dict.fromkeys(train, epoch - 1), "valid": {"EER": epoch - 1}}
                each.global_step |= counts | {"meta": epoch - 1}
            # Outside this context a stock logger waits for the other ranks, which have none.
            with MainProcessContext():
                each.log_stats(stats_meta=meta, train_stats=train, valid_stats=valid)
            if is_tensorboard:
                each.writer.flush()

    def close(self) -> None:
        self.bar.close()

    def _title(self) -> str:
        last = self.epochs_before + self.settings.number_of_epochs
        return f"Epoch {self.epochs_before + self.epoch} of {last}"

    def _pace(self) -> str:
        left = tqdm.format_interval(self._seconds_left())
        return f"{self._crops_per_second():,.0f} crops/s, {left} left"

    def _steps_done(self) -> int:
        return (self.epoch - 1) * self.steps + self.step

    def _crops_per_second(self) -> float:
        crops = (self.step - self.first_step) * self.settings.batch_size
        return crops / max(self.read_at - self.epoch_began, 1e-9)

    def _seconds_left(self) -> float:
        """At the pace since this process began the stage, validation included."""
        assert self.began is not None
        (began_at, done_then), done = self.began, self._steps_done()
        left = self.settings.number_of_epochs * self.steps - done
        return left * (time.monotonic() - began_at) / max(done - done_then, 1)

"""What a run has achieved so far, the weights it will hand back, and its checkpoint file."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn

from samevoice import ranks
from samevoice.storage import FORMAT_VERSION, check_version
from samevoice.weights import Weights, load_tensors, save_tensors, weights_of


@dataclass
class Progress:
    epochs_done: int = 0
    step: int = 0
    loss_sum: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    kept: Weights = field(default_factory=dict)
    kept_epochs: list[int] = field(default_factory=list)

    def keep_if_best(self, modules: nn.Module) -> None:
        """Keep the epoch just done unless an earlier one had a lower validation EER."""
        eers = [row["valid_eer"] for row in self.history if row["epoch"] > 0]
        if eers[-1] == min(eers):
            self.kept, self.kept_epochs = weights_of(modules), [self.epochs_done]

    def add_to_average(self, modules: nn.Module) -> None:
        self.kept_epochs.append(self.epochs_done)
        for name, value in weights_of(modules).items():
            if name in self.kept and value.is_floating_point():
                value = self.kept[name].lerp(value, 1 / len(self.kept_epochs))
            self.kept[name] = value


def save_checkpoint(path: Path, progress: Progress, parts: dict[str, Any]) -> None:
    """One file that replaces the last at a stroke, so there is always a whole checkpoint."""
    if ranks.rank() == 0:
        states = {name: part.state_dict() for name, part in parts.items()}
        save_tensors(path, {"format_version": FORMAT_VERSION, "progress": vars(progress), **states})


def load_checkpoint(path: Path, parts: dict[str, Any]) -> Progress:
    saved = load_tensors(path)
    check_version(saved["format_version"], path)
    for name, part in parts.items():
        part.load_state_dict(saved[name])
    return Progress(**saved["progress"])


@contextmanager
def deferred_signals(enabled: bool) -> Iterator[list[int]]:
    """Note SIGTERM and Ctrl-C in a list, for the step under way to end and save first."""
    received: list[int] = []
    enabled = enabled and threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT) if enabled else ()
    before = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

"""A stage's checkpoint file, and the signals that ask for one."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from torch.optim import Optimizer

from samevoice.errors import UserError
from samevoice.io.storage import FORMAT_VERSION, check_version
from samevoice.io.weights import Weights, load_tensors, save_tensors
from samevoice.runtime import ranks
from samevoice.training.progress import Progress

CURE = "Restore it from a copy, or delete it to train this stage again from its start."
MOMENTS = {"exp_avg", "exp_avg_sq", "momentum_buffer"}


def save_checkpoint(path: Path, progress: Progress, parts: dict[str, Any]) -> None:
    """One file that replaces the last at a stroke, so there is always a whole checkpoint."""
    if ranks.rank() == 0:
        states = {name: part.state_dict() for name, part in parts.items()}
        save_tensors(path, {"format_version": FORMAT_VERSION, "progress": vars(progress), **states})


def load_checkpoint(path: Path, parts: dict[str, Any], is_averaging: bool) -> Progress:
    """Restore `parts`, which include `modules` and `optimizer`."""
    try:
        saved = load_tensors(path)
    except UserError as error:
        raise UserError(f"The checkpoint {path} is damaged: it cannot be read. {CURE}") from error
    try:
        check_version(saved["format_version"], path)
        added = {name: getattr(Progress(), name) for name in ("tally", "ranks")}
        record = added | _migrated(saved["progress"], is_averaging)
        progress = Progress(**{field.name: record[field.name] for field in fields(Progress)})
        expected = _shapes(parts["modules"].state_dict())
        for weights in (saved["modules"], progress.average, progress.best):
            if weights and _shapes(weights) != expected:
                raise ValueError("its weights do not fit the network")
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        _check_moments(parts["optimizer"])
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise UserError(f"The checkpoint {path} is damaged: {cause}. {CURE}") from error
    return progress


def _migrated(record: dict[str, Any], is_averaging: bool) -> dict[str, Any]:
    """The first release kept either the average or the best epoch, under one name."""
    if "kept" not in record:
        return record
    weights, epochs, record = record["kept"], record["kept_epochs"], vars(Progress()) | record
    if is_averaging:
        return record | {"average": weights, "averaged_epochs": epochs}
    return record | {"best": weights, "best_epoch": max(epochs, default=0)}


def _shapes(weights: Weights) -> dict[str, tuple[int, ...]]:
    return {name: value.shape for name, value in weights.items()}


def _check_moments(optimizer: Optimizer) -> None:
    # torch loads them unchecked, and its fused steps would then write out of bounds.
    for weight, state in optimizer.state.items():
        if any(state[name].shape != weight.shape for name in MOMENTS & set(state)):
            raise ValueError("its optimiser state does not fit the network")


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

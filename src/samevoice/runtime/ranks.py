"""The processes of a torchrun launch. Without one, there is a single rank."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as distributed

from samevoice.errors import UserError

Value = TypeVar("Value")


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    # The other ranks wait while the first packs a corpus, which can take most of a day.
    distributed.init_process_group(backend, timeout=timedelta(days=2))
    try:
        yield
    finally:
        distributed.destroy_process_group()


def gather(value: Value) -> list[Value]:
    """Every rank's value, on every rank."""
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return values


def on_first(work: Callable[[], Value]) -> Value:
    """Do something once. Every rank gets its result, or its error."""
    outcome: Any = None
    if rank() == 0:
        try:
            outcome = work()
        except UserError as error:
            outcome = error
    outcome = gather(outcome)[0]
    if isinstance(outcome, UserError):
        raise outcome
    return outcome


def average(tensors: list[torch.Tensor]) -> None:
    """Replace each tensor by its mean over the ranks, in one exchange."""
    if count() > 1 and tensors:
        flat = torch.cat([tensor.flatten() for tensor in tensors]) / count()
        distributed.all_reduce(flat)
        parts = flat.split([tensor.numel() for tensor in tensors])
        torch._foreach_copy_(tensors, [p.view_as(t) for p, t in zip(parts, tensors, strict=True)])


def highest(number: int) -> int:
    """The highest of the ranks' numbers, found without waiting for a GPU."""
    if count() == 1:
        return number
    shared = torch.tensor(number)
    distributed.all_reduce(shared, distributed.ReduceOp.MAX)
    return int(shared)

"""Learning rates as functions of how far a run has come, so that nobody types a step count."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class CyclicRate:
    """Triangles that halve in height ("triangular2") and fill the run exactly.

    There are as many as bring their length closest to `cycle_steps`, from one to `max_cycles`.

    >>> rate = CyclicRate(base_lr=0, max_lr=1, cycle_steps=100)
    >>> [rate(step, total_steps=200) for step in (0, 50, 100, 150)]
    [0.0, 1.0, 0.0, 0.5]
    """

    base_lr: float
    max_lr: float
    cycle_steps: int = 130_000
    max_cycles: int = 4

    def __call__(self, step: int, total_steps: int) -> float:
        cycles = min(max(round(total_steps / self.cycle_steps), 1), self.max_cycles)
        cycle, within = divmod(step * cycles / total_steps, 1)
        return self.base_lr + (self.max_lr - self.base_lr) * (1 - abs(2 * within - 1)) / 2**cycle


@dataclass(frozen=True)
class CosineRate:
    """A straight rise over the first `warmup` of the run, then half a cosine down.

    `warmup` is a share of the run, and steps count from 0.

    >>> rate = CosineRate(max_lr=1, warmup=0.5)
    >>> [round(rate(step, total_steps=4), 2) for step in range(4)]
    [0.25, 0.75, 0.85, 0.15]
    """

    max_lr: float
    final_lr: float = 0.0
    warmup: float = 0.1

    def __call__(self, step: int, total_steps: int) -> float:
        done = (step + 0.5) / total_steps
        if done < self.warmup:
            return self.max_lr * done / self.warmup
        height = (1 + math.cos(math.pi * (done - self.warmup) / (1 - self.warmup))) / 2
        return self.final_lr + (self.max_lr - self.final_lr) * height


def ramp(done: float, start: float, end: float) -> float:
    """0 until `start`, 1 from `end`, and a straight line between."""
    return 1.0 if done >= end else max(0.0, done - start) / max(end - start, 1e-9)

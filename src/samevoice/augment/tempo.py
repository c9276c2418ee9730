"""Faster or slower speech at the same pitch."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from samevoice.augment.base import Augmentation

JUMP = 240  # Samples skipped or repeated at a splice, give or take REACH.
REACH = 120  # Wide enough to find a whole pitch period of any voice above 67 Hz.
OVERLAP = 240


@dataclass(frozen=True, kw_only=True)
class Tempo(Augmentation):
    """Skips or repeats whole pitch periods at regular places, so `rate` is met on average.

    Unlike WSOLA's, the splices have fixed places in the input, so all are searched at once.
    A `rate` above 1 is faster, and so needs more 16 kHz samples than it gives.

    >>> faster = Tempo(rate=1.1)
    >>> faster.apply(torch.randn(2, faster.samples_needed(8000)), 8000, {}).shape
    torch.Size([2, 8000])
    """

    rate: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0.8 <= self.rate <= 1.25 or self.rate == 1:
            raise ValueError("rate must lie between 0.8 and 1.25, and not be 1")

    @property
    def _spacing(self) -> int:
        return round(JUMP / abs(1 - 1 / self.rate))

    def _splices(self, samples: int) -> int:
        least_output = self._spacing - (JUMP + REACH if self.rate > 1 else 0)
        return math.ceil(samples / least_output)

    def samples_needed(self, samples: int) -> int:
        return self._splices(samples) * self._spacing + JUMP + REACH + OVERLAP

    def apply(self, waves: Tensor, samples: int, drawn: dict[str, Tensor]) -> Tensor:
        count, spacing = self._splices(samples), self._spacing
        nearest = (JUMP if self.rate > 1 else -JUMP) - REACH
        leaving = waves[:, spacing:].unfold(1, OVERLAP, spacing)[:, :count]
        around = waves[:, spacing + nearest :].unfold(1, OVERLAP + 2 * REACH, spacing)[:, :count]
        candidates = around.unfold(2, OVERLAP, 1)
        likeness = (candidates @ leaving[..., None])[..., 0] / (candidates.norm(dim=3) + 1e-6)
        # Among periods that fit equally well, lean towards the nominal jump.
        offsets = torch.arange(2 * REACH + 1, device=waves.device)
        lean = 0.1 * leaving.norm(dim=2, keepdim=True) + 1e-9
        jumps = nearest + (likeness - lean * (offsets / REACH - 1).square()).argmax(dim=2)

        # Output time t reads input time t plus the jumps made so far, fading from the last offset.
        shifts = torch.nn.functional.pad(jumps.cumsum(dim=1), (2, 0))
        places = spacing * torch.arange(count + 1, device=waves.device) - shifts[:, :-1]
        time = torch.arange(samples, device=waves.device).expand(len(waves), -1).contiguous()
        passed = torch.searchsorted(places, time, right=True) - 1
        fade = ((time - places.gather(1, passed)) / OVERLAP).clamp(max=1)
        old, new = (waves.gather(1, time + shifts.gather(1, passed + step)) for step in (0, 1))
        return torch.lerp(old, new, fade)

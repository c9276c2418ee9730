"""What every waveform augmentation provides."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from samevoice.packing import PackedAudio

Material = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """`weight` is its chance relative to the other augmentations. This one changes nothing."""

    weight: float = 1.0

    def __post_init__(self) -> None:
        if not self.weight >= 0:
            raise ValueError("weight must be 0 or more")

    @property
    def sounds(self) -> str | None:
        """The recordings that `draw` needs: `noise`, `music`, `speech` or `responses`."""
        return None

    def samples_needed(self, samples: int) -> int:
        """How long the input must be for an output of `samples`."""
        return samples

    def draw(
        self, rng: np.random.Generator, count: int, samples: int, sounds: PackedAudio | None
    ) -> Material:
        """Make the random choices and the disk reads for `count` examples, on the host."""
        return {}

    def apply(self, waves: Tensor, samples: int, material: dict[str, Tensor]) -> Tensor:
        """(count, samples needed) to (count, samples), without waiting for the device."""
        return waves

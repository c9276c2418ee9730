"""What every waveform augmentation provides."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from samevoice.io.packing import PackedAudio

DrawnArrays = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """Subclass this, and name your class under `augmentations` in a recipe.

    `weight` is its chance relative to the other augmentations. Make every random choice in `draw`,
    from its `rng`, so that a resumed run is exact. `apply` gets those arrays as tensors on the
    device, with float32 waves at 16 kHz and a full scale of 1. This class changes nothing.

    >>> import torch
    >>> @dataclass(frozen=True, kw_only=True)
    ... class Clipping(Augmentation):
    ...     lowest_level: float = 0.1
    ...
    ...     def draw(self, rng, count, samples, sounds):
    ...         return {"levels": rng.uniform(self.lowest_level, 1, (count, 1)).astype("float32")}
    ...
    ...     def apply(self, waves, samples, drawn):
    ...         return waves.clamp(-drawn["levels"], drawn["levels"])
    >>> clipping = Clipping(weight=0.5)
    >>> levels = clipping.draw(np.random.default_rng(0), 2, 16000, None)["levels"]
    >>> clipped = clipping.apply(torch.ones(2, 16000), 16000, {"levels": torch.tensor(levels)})
    >>> clipped.shape, clipped.amax(dim=1)
    (torch.Size([2, 16000]), tensor([0.6733, 0.3428]))
    """

    weight: float = 1.0

    def __post_init__(self) -> None:
        if not self.weight >= 0:
            raise ValueError("weight must be 0 or more")

    @property
    def sounds(self) -> str | None:
        """The recordings that `draw` needs: `noise`, `music`, `speech` or `responses`."""
        return None

    @property
    def copy_share(self) -> float:
        """The share of clips that get a compressed copy while packing, for `apply` to be given."""
        return 0.0

    def samples_needed(self, samples: int) -> int:
        """How long the input must be for an output of `samples`."""
        return samples

    def draw(
        self, rng: np.random.Generator, count: int, samples: int, sounds: PackedAudio | None
    ) -> DrawnArrays:
        """Make the random choices and the disk reads for `count` examples, on the host."""
        return {}

    def apply(self, waves: Tensor, samples: int, drawn: dict[str, Tensor]) -> Tensor:
        """(count, samples needed) to (count, samples), without waiting for the device."""
        return waves

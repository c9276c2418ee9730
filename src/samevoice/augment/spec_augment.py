"""SpecAugment: hide one stretch of frames and one of bands in each example."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class SpecAugment:
    """Zeroes up to `max_frames` frames and `max_bands` bands of (batch, time, bands) features.

    >>> hidden = SpecAugment(max_frames=5, max_bands=0)(torch.ones(1, 100, 80))
    >>> int((hidden == 0).sum()) <= 5 * 80
    True
    """

    max_frames: int = 5
    max_bands: int = 10

    def __call__(self, features: Tensor) -> Tensor:
        """(batch, time, bands), with each band's mean at 0."""
        frames = _outside_random_stretch(features, 1, self.max_frames)
        bands = _outside_random_stretch(features, 2, self.max_bands)
        return features * (frames[:, :, None] & bands[:, None, :])


def _outside_random_stretch(features: Tensor, dim: int, widest: int) -> Tensor:
    size = features.shape[dim]
    draws = torch.rand(2, len(features), 1, device=features.device)
    width = (draws[0] * (min(widest, size) + 1)).floor()
    start = (draws[1] * (size - width + 1)).floor()
    position = torch.arange(size, device=features.device)
    return (position < start) | (position >= start + width)

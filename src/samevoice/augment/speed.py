"""Playing a clip faster or slower, which moves pitch and formants and so makes a new voice."""

import functools
from fractions import Fraction

import torch
from torch import Tensor, nn


def change_speed(waves: Tensor, speed: float) -> Tensor:
    """(batch, samples) to about (batch, samples / speed)."""
    return waves if speed == 1 else _resampler(speed, waves.device)(waves)


@functools.cache
def _resampler(speed: float, device: torch.device) -> nn.Module:
    from torchaudio.transforms import Resample

    ratio = Fraction(speed).limit_denominator(200)
    with torch.inference_mode(False):
        return Resample(ratio.numerator, ratio.denominator).to(device)

"""Log-mels and MFCCs that do not depend on a batch's padding."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

SAMPLE_RATE, WINDOW, HOP = 16_000, 400, 160
DYNAMIC_RANGE_DB = 80


class MelFeatures(nn.Module):
    """SpeechBrain's `Fbank` less each clip's mean; with `n_mfcc`, followed by its `DCT`.

    >>> features, frames = MelFeatures(n_mels=80, n_mfcc=20)(torch.randn(3, 16000))
    >>> features.shape
    torch.Size([3, 101, 20])
    """

    exact_under_padding = True
    window: Tensor
    fourier: Tensor
    filters: Tensor
    dct: Tensor | None

    def __init__(self, n_mels: int = 80, n_mfcc: int | None = None) -> None:
        super().__init__()
        if not 0 < (n_mfcc or n_mels) <= n_mels:
            raise ValueError("n_mels must be positive and at least n_mfcc")
        self.register_buffer("window", torch.hamming_window(WINDOW), persistent=False)
        fourier = torch.view_as_real(torch.fft.rfft(self.window.diag())).flatten(1)
        self.register_buffer("fourier", fourier, persistent=False)
        self.register_buffer("filters", _mel_filters(n_mels), persistent=False)
        self.register_buffer("dct", _dct(n_mels, n_mfcc) if n_mfcc else None, persistent=False)

    def forward(
        self,
        waves: Tensor,
        lengths: Tensor | None = None,
        augment: Callable[[Tensor], Tensor] | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Zero-padded waves and their samples, to (batch, time, bands) and their frames."""
        with torch.autocast(waves.device.type, enabled=False):
            decibels = 10 * torch.log10((self.power(waves) @ self.filters).clamp(min=1e-10))
            if lengths is None:
                frames = None
                floored = _floor(decibels)
                features = floored - floored.mean(dim=1, keepdim=True)
            else:
                frames = lengths // HOP + 1
                time = torch.arange(decibels.shape[1], device=waves.device)
                is_real = (time < frames[:, None])[..., None]
                floored = _floor(decibels.where(is_real, -math.inf)) * is_real
                features = floored - floored.sum(dim=1, keepdim=True) / frames[:, None, None]
            if augment is not None:
                features = augment(features)
            return features if self.dct is None else features @ self.dct, frames

    def power(self, waves: Tensor) -> Tensor:
        frames = nn.functional.pad(waves, (WINDOW // 2, WINDOW // 2)).unfold(1, WINDOW, HOP)
        if torch.compiler.is_exporting():
            # ONNX Runtime's FFT is slow at sizes that are not powers of two; a product is not.
            return (frames @ self.fourier).square().unflatten(2, (-1, 2)).sum(dim=3)
        spectrum = torch.fft.rfft(frames * self.window)
        return spectrum.real.square() + spectrum.imag.square()


def _floor(decibels: Tensor) -> Tensor:
    return decibels.maximum(decibels.amax(dim=(1, 2), keepdim=True) - DYNAMIC_RANGE_DB)


def _mel_filters(count: int) -> Tensor:
    """Triangles as wide on both sides as the step from the band below, as SpeechBrain has them."""
    mels = torch.linspace(0, 2595 * math.log10(1 + SAMPLE_RATE / 2 / 700), count + 2)
    hertz = 700 * (10 ** (mels / 2595) - 1)
    bins = torch.linspace(0, SAMPLE_RATE / 2, WINDOW // 2 + 1)[:, None]
    return (1 - ((bins - hertz[1:-1]) / hertz.diff()[:-1]).abs()).clamp(min=0)


def _dct(bands: int, coefficients: int) -> Tensor:
    angles = torch.outer(torch.arange(bands) + 0.5, torch.arange(coefficients)) * math.pi / bands
    return nn.functional.normalize(torch.cos(angles), dim=0)

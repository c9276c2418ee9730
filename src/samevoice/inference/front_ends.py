"""What other toolkits compute from samples before their networks, in numpy and without dither."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from samevoice.io.audio import SAMPLE_RATE, Signal

PRE_EMPHASIS = np.float32(0.97)
WINDOWS: dict[str, Callable[[int], np.ndarray]] = {
    "povey": lambda size: np.hanning(size) ** 0.85,
    "hamming": np.hamming,
    "hann": np.hanning,
    "hanning": np.hanning,
    "blackman": np.blackman,
    "rectangular": np.ones,
}
# Under the names that sherpa-onnx's metadata and NeMo's configurations give them.
NORMALISATIONS = {
    "none": lambda x: x,
    "global-mean": lambda x: x - x.mean(axis=0),
    "per_feature": lambda x: (x - x.mean(axis=0)) / (x.std(axis=0, ddof=1) + 1e-5),
    "all_features": lambda x: (x - x.mean()) / (x.std(ddof=1) + 1e-5),
    "unit-variance": lambda x: (x - x.mean()) / np.sqrt(x.var() + 1e-7),
}


@dataclass(frozen=True)
class FrontEnd:
    """16 kHz samples within ±1 to (frames, bins) of `features`: kaldi, nemo, or the samples.

    >>> FrontEnd("kaldi")(np.ones(16000, np.float32)).shape
    (98, 80)
    """

    features: str
    scale: int = 1
    window: str = "povey"
    normalisation: str = "none"
    bins: int = 80
    sample_rate: int = SAMPLE_RATE
    window_ms: float = 25
    stride_ms: float = 10

    def __call__(self, wave: Signal) -> Signal:
        if self.sample_rate != SAMPLE_RATE:
            from scipy.signal import resample_poly

            wave = resample_poly(wave, self.sample_rate, SAMPLE_RATE)
        wave = wave * np.float32(self.scale)
        compute = {"kaldi": self._kaldi, "nemo": self._nemo, "samples": lambda x: x[:, None]}
        return NORMALISATIONS[self.normalisation](compute[self.features](wave))

    def __str__(self) -> str:
        source = f"samples within ±{self.scale} at {self.sample_rate} Hz"
        if self.features != "samples":
            source = f"{self.bins} {self.features} log-mels ({self.window} window) of {source}"
        return f"{source}, normalisation {self.normalisation}"

    def _kaldi(self, wave: Signal) -> Signal:
        frames = self._frames(wave)
        frames = frames - frames.mean(axis=1, keepdims=True)
        frames[:, 1:] -= PRE_EMPHASIS * frames[:, :-1]
        frames[:, 0] *= 1 - PRE_EMPHASIS
        mels = self._power(frames) @ kaldi_filters(self.bins, self._fft_size, self.sample_rate)
        return np.log(np.maximum(mels, np.finfo(np.float32).eps))

    def _nemo(self, wave: Signal) -> Signal:
        emphasised = np.append(wave[:1], wave[1:] - PRE_EMPHASIS * wave[:-1])
        frames = self._frames(np.pad(emphasised, self._size // 2, mode="reflect"))
        mels = self._power(frames) @ slaney_filters(self.bins, self._fft_size, self.sample_rate)
        return np.log(mels + np.float32(2**-24))

    def _frames(self, wave: Signal) -> Signal:
        stride = round(self.sample_rate * self.stride_ms / 1000)
        return sliding_window_view(wave, self._size)[::stride]

    def _power(self, frames: Signal) -> Signal:
        window = WINDOWS[self.window](self._size).astype(np.float32)
        spectra = np.fft.rfft(frames * window, self._fft_size)
        return (spectra.real**2 + spectra.imag**2).astype(np.float32, copy=False)

    @property
    def _size(self) -> int:
        return round(self.sample_rate * self.window_ms / 1000)

    @property
    def _fft_size(self) -> int:
        return 1 << (self._size - 1).bit_length()


@functools.cache
def kaldi_filters(bins: int, fft_size: int, rate: int) -> Signal:
    """(frequencies, bins): triangles on the mel scale, from 20 Hz to half the rate."""
    mels = np.log1p(np.fft.rfftfreq(fft_size, 1 / rate) / 700)
    return _triangles(mels, np.linspace(np.log1p(20 / 700), mels[-1], bins + 2))


@functools.cache
def slaney_filters(bins: int, fft_size: int, rate: int) -> Signal:
    """Triangles in hertz of equal area, spaced evenly up to 1 kHz and by ratio above it."""
    knee, step = 15, np.log(6.4) / 27
    mels = np.linspace(0, knee + np.log(rate / 2000) / step, bins + 2)
    corners = 1000 * np.where(mels < knee, mels / knee, np.exp(step * (mels - knee)))
    heights = (2 / (corners[2:] - corners[:-2])).astype(np.float32)
    return _triangles(np.fft.rfftfreq(fft_size, 1 / rate), corners) * heights


def _triangles(positions: np.ndarray, corners: np.ndarray) -> Signal:
    filters = [np.interp(positions, three, [0, 1, 0]) for three in sliding_window_view(corners, 3)]
    return np.stack(filters, axis=1).astype(np.float32)

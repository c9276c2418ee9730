"""A model's threshold, and the length and band of speech for which it holds."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

import numpy as np

from samevoice.inference.speech import speech_seconds
from samevoice.io.audio import SAMPLE_RATE, Samples, Signal

WINDOW, BAND_HERTZ = 512, 250
# Powers, as shares of that below 3.5 kHz. A band under the first is empty. Steady noise up to
# the second, such as rounding adds to quiet audio, does not count as filling it.
EMPTY, FAINT = 10**-5.5, 10**-3.5
# This much speech gets a decision, however long the clips were that set the threshold.
AMPLE_SECONDS = 2.0


@dataclass(frozen=True)
class Conditions:
    """The least that a clip must offer. The defaults stand for a model that has no record."""

    speech_seconds: float = 0.8
    bandwidth_hertz: float = 5000

    def shortfall(self, clip: Samples) -> str | None:
        lacks = []
        if (seconds := speech_seconds(_centred(clip))) < self.speech_seconds:
            lacks.append(
                f"is too short: it has {seconds:.2f} seconds of speech, and the threshold holds "
                f"from {self.speech_seconds:.2f}"
            )
        if (hertz := bandwidth(clip)) < self.bandwidth_hertz:
            lacks.append(
                f"is too narrow: its bandwidth is about {hertz / 1000:g} kHz, and the threshold "
                f"holds from {self.bandwidth_hertz / 1000:g} kHz"
            )
        return ", and ".join(lacks) or None


@dataclass(frozen=True)
class Threshold:
    value: float
    source: str | None = None
    conditions: Conditions = field(default_factory=Conditions)


def measure_conditions(clips: Iterable[Samples]) -> dict[str, float]:
    """The `Conditions` of a threshold that was set on these clips, to store with the model.

    They admit nine in ten of the clips, and others somewhat below the typical one.
    """
    measured = [(speech_seconds(_centred(clip)), bandwidth(clip)) for clip in clips]
    low_seconds, low_hertz = np.quantile(measured, 0.1, axis=0, method="lower")
    seconds, hertz = np.quantile(measured, 0.5, axis=0, method="lower")
    least_seconds = min(low_seconds, seconds / 3, AMPLE_SECONDS)
    least_hertz = min(low_hertz, 0.7 * hertz, Conditions.bandwidth_hertz)
    return asdict(Conditions(round(float(least_seconds), 3), round(float(least_hertz))))


def bandwidth(clip: Samples) -> int:
    """The top, in Hz, of the highest band that holds sound, whatever rate the file had."""
    frames = _centred(clip)[: len(clip) // WINDOW * WINDOW].reshape(-1, WINDOW)
    spectra = np.abs(np.fft.rfft(frames * np.blackman(WINDOW).astype(np.float32)))[:, 1:] ** 2
    bands = spectra.reshape(len(frames), SAMPLE_RATE // 2 // BAND_HERTZ, -1).mean(axis=2)
    power = bands.mean(axis=0)
    speech = power[1 : 3500 // BAND_HERTZ].mean()
    noise = np.minimum(2 * np.median(bands, axis=0), FAINT * speech)
    filled = np.flatnonzero(power - noise > EMPTY * speech)
    return BAND_HERTZ * (int(filled.max(initial=-1)) + 1)


def _centred(clip: Samples) -> Signal:
    return clip - clip.mean(dtype=np.float32)

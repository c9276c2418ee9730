"""From a file or an array to the samples that an encoder is given: the voice, and little else."""

import math
import os
from pathlib import Path
from typing import Any, cast

import numpy as np

from samevoice.inference.speech import without_long_pauses
from samevoice.io.audio import (
    FULL_SCALE,
    SAMPLE_RATE,
    SHORTEST_SECONDS,
    Recording,
    Samples,
    Signal,
    peak_of,
    read_signals,
    rounded,
    without_glitches,
)
from samevoice.io.channels import take_channel, voice_in

# A file's path, or 16 kHz samples as an array, a tensor or a list.
Audio = str | os.PathLike[str] | Any

NO_SPEECH = "no speech was found in it"
TAPER = (np.hanning(512) / np.hanning(512).sum()).astype(np.float32)
# An offset is removed if it is this many times the uncertainty of its measurement.
SURE_OFFSET = 6
# From this peak up, rounding to 16 bits is too faint to move an embedding.
LEAST_PEAK = 1 / 4
# A codec may overshoot 1. A clip beyond this is on another scale.
LOUDEST_PEAK = 2
MOST_CHANNELS = 8


def read_conditioned(
    recording: Recording, whole: bool, keep_level: bool = False
) -> list[Samples | str]:
    """Each clip of a file, or the reason why it is unusable."""
    signals = read_signals(recording)
    return [
        clip if isinstance(clip, str) else conditioned(clip, whole, keep_level) for clip in signals
    ]


def take_conditioned(audio: Audio, whole: bool, keep_level: bool = False) -> Samples | str:
    if isinstance(audio, str | os.PathLike):
        return read_conditioned(Recording(str(Path(audio).expanduser())), whole, keep_level)[0]
    signal = _as_signal(audio)
    return signal if isinstance(signal, str) else conditioned(signal, whole, keep_level)


def conditioned(signal: Signal, whole: bool, keep_level: bool = False) -> Samples | str:
    """Without glitches, offset or, unless `whole`, long pauses. An ordinary clip is unchanged.

    With `keep_level`, a quiet clip is neither raised nor rounded: it is float32, on int16's scale.
    """
    signal = without_glitches(signal)
    if _is_silent(signal):
        return "silent"
    signal = _centred(signal)
    if not whole:
        speech = without_long_pauses(signal)
        if not len(speech):
            return NO_SPEECH
        signal = speech if len(speech) == len(signal) else _centred(speech)
    peak = float(peak_of(signal))
    if keep_level and peak < LOUDEST_PEAK:
        return cast(Samples, signal * np.float32(FULL_SCALE))
    # A power of two loses nothing of samples that had 16 bits to begin with.
    gain = 1 if LEAST_PEAK <= peak <= 1 else 2.0 ** -math.ceil(math.log2(peak))
    return rounded(signal, gain * FULL_SCALE)


def _is_silent(signal: Signal) -> bool:
    """Constant, but for the dither of 16 bits."""
    return float(np.ptp(signal)) <= 2 / FULL_SCALE and len(np.unique(signal)) <= 3


def _centred(signal: Signal) -> Signal:
    """Less its offset, if it has one.

    Speech itself moves a clip's mean off zero, so subtracting that would put an offset into the
    pauses, where a few steps of 16 bits move an embedding. The median frame is not misled.
    """
    frames = signal[: len(signal) // len(TAPER) * len(TAPER)].reshape(-1, len(TAPER))
    means = np.einsum("ij,j->i", frames, TAPER)
    offset = np.median(means)
    uncertainty = np.median(np.abs(means - offset)) / math.sqrt(len(means))
    return signal - offset if abs(offset) > SURE_OFFSET * uncertainty else signal


def _as_signal(audio: Any) -> Signal | str:
    if hasattr(audio, "detach"):  # A tensor, on any device and in any precision.
        audio = (audio.float() if audio.is_floating_point() else audio).detach().cpu()
    samples = np.asarray(audio).squeeze()
    has_channels = samples.ndim == 2 and min(samples.shape) <= MOST_CHANNELS
    if samples.dtype.kind not in "iuf" or not (samples.ndim == 1 or has_channels):
        return (
            f"expected a path or one clip's samples, not {samples.dtype} of shape {samples.shape}"
        )
    signal = samples.astype(np.float32)
    if has_channels:
        channels = signal if len(signal) <= signal.shape[1] else signal.T
        if (voice := voice_in(channels)) is None:
            return "its channels hold different sounds, as the sides of a call do; give one alone"
        signal = take_channel(channels, voice)
    if len(signal) < SHORTEST_SECONDS * SAMPLE_RATE:
        return f"too short ({len(signal) / SAMPLE_RATE:.3f} s)"
    if not np.isfinite(signal).all():
        return "holds samples that are not numbers"
    # Other scales need no care, since the level is set afterwards.
    return signal if samples.dtype.kind == "f" else signal / np.float32(FULL_SCALE)

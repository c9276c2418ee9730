"""Which channel of a recording is a clip's voice. Channels go by letter, from A."""

from string import ascii_uppercase as LETTERS

import numpy as np
from numpy.typing import NDArray

MIX = "mix"
UNRELATED = (
    "its channels hold different sounds, as the sides of a call do; list it in a table whose "
    f"`channel` column says A, B or {MIX}, or save one channel alone"
)
FRAME, MOST_FRAMES = 512, 2000
# Below this correlation, one channel is wired backwards and the mean would cancel the voice.
OPPOSITE = -0.7
# A channel whose changing sound is 30 dB below the loudest one's holds nobody.
FAINTEST = 0.03
# The cosine of two spectrograms. Microphones far apart in one room stay above it.
LEAST_LIKENESS = 0.5


def voice_in(channels: NDArray[np.float32]) -> str | None:
    """For (channels, samples): `MIX`, one channel's letter, or None if they are unrelated."""
    count = channels.shape[1] // FRAME
    if len(channels) == 1 or count < 2:
        return MIX
    starts = FRAME * np.arange(0, count, count // MOST_FRAMES + 1)
    frames = channels[:, starts[:, None] + np.arange(FRAME)].astype(np.float64)
    frames -= frames.mean(axis=2, keepdims=True)
    correlations, loudest = _cosines_with_loudest(frames)
    if len(channels) == 2 and correlations.min() < OPPOSITE:
        return LETTERS[loudest]
    if correlations.min() > -OPPOSITE:
        return MIX

    # Without phase, delays and echoes matter little; without the floor, nor do hiss and hum.
    spectra = np.abs(np.fft.rfft(frames * np.hanning(FRAME)))
    changing = (spectra - 3 * np.median(spectra, axis=1, keepdims=True)).clip(min=0)
    levels = np.linalg.norm(changing, axis=(1, 2))
    is_heard = levels > FAINTEST * np.linalg.norm(spectra, axis=(1, 2)).max()
    if is_heard.sum() < 2:
        return MIX
    likeness, _ = _cosines_with_loudest(spectra[is_heard])
    return MIX if likeness.min() >= LEAST_LIKENESS else None


def _cosines_with_loudest(channels: np.ndarray) -> tuple[np.ndarray, int]:
    flat = channels.reshape(len(channels), -1)
    norms = np.linalg.norm(flat, axis=1).clip(min=1e-30)
    loudest = int(norms.argmax())
    return flat @ flat[loudest] / norms / norms[loudest], loudest


def take_channel(channels: NDArray[np.float32], name: str) -> NDArray[np.float32]:
    """The samples of a lettered channel, or of the `MIX`."""
    if name == MIX and len(channels) > 1:
        return np.asarray(sum(channels) / len(channels), np.float32)
    return np.ascontiguousarray(channels[0 if name == MIX else LETTERS.index(name)])


def has_channel(channels: NDArray[np.float32], name: str) -> bool:
    return name == MIX or LETTERS.index(name) < len(channels)

"""Cutting a clip's quiet edges, for models that have a `trim_db`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from samevoice.io.audio import SAMPLE_RATE, SHORTEST_SECONDS, Samples

HOP, HOPS_IN_A_FRAME = 512, 4
# Models and studies that record no rule were made with this one, and keep it.
FIRST_RULE = "blocks"
RULE = "librosa"


def trim(clip: Samples, decibels: float, rule: str = RULE) -> Samples:
    """Cut the edges that lie this far below the loudest frame, unless too little would be left.

    >>> len(trim(np.repeat([1, 900, 1], 8192).astype(np.int16), 20))
    9728
    """
    energy = FRAME_ENERGIES[rule](clip)
    loud = np.flatnonzero(energy >= energy.max() * 10 ** (-decibels / 10))
    trimmed = clip[loud[0] * HOP : (loud[-1] + 1) * HOP]
    return trimmed if len(trimmed) >= SHORTEST_SECONDS * SAMPLE_RATE else clip


def _of_blocks(clip: Samples) -> NDArray[np.float64]:
    blocks = clip[: len(clip) // HOP * HOP].reshape(-1, HOP)
    return np.einsum("ij,ij->i", blocks, blocks, dtype=np.float64)


def _of_centred_frames(clip: Samples) -> NDArray[np.float64]:
    """The frames of `librosa.effects.trim`: 2048 samples around every 512th, with zeros outside."""
    blocks = _of_blocks(np.pad(clip, HOPS_IN_A_FRAME * HOP // 2))
    return np.convolve(blocks, np.ones(HOPS_IN_A_FRAME), "valid").astype(np.float64)


FRAME_ENERGIES: dict[str, Callable[[Samples], NDArray[np.float64]]] = {
    RULE: _of_centred_frames,
    FIRST_RULE: _of_blocks,
}

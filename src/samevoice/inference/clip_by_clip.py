"""An encoder made of a function of one clip. Nothing is padded, so no clip moves another."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from samevoice.errors import UserError
from samevoice.inference.threshold import Threshold
from samevoice.io.audio import FULL_SCALE, SAMPLE_RATE, Samples, Signal
from samevoice.vectors import Vectors, unit

# Bounds the memory of all threads together.
MOST_SAMPLES_AT_ONCE = 1200 * SAMPLE_RATE
SAFE_SAMPLES = 2 * SAMPLE_RATE


@dataclass(frozen=True)
class ClipByClip:
    """`function` maps 16 kHz float32 samples to a vector, and is called on all cores if
    `is_threaded`.

    A clip beyond `longest_seconds` is cut into equal pieces, whose vectors are averaged.
    """

    name: str
    function: Callable[[Signal], Any]
    fingerprint: Callable[[], str]
    longest_seconds: float = math.inf
    is_threaded: bool = False
    threshold: Threshold | None = None
    keeps_level: bool = False

    def embed(self, clips: Sequence[Samples], bar: tqdm | None = None) -> Vectors:
        # With the longest first, the threads end together.
        order = np.argsort([-len(clip) for clip in clips], kind="stable")
        vectors = []
        for vector in self._each([clips[row] for row in order]):
            vectors.append(vector)
            if len(vector) != len(vectors[0]):
                raise UserError(
                    f"{self.name} gave {len(vectors[0])} numbers for one clip and {len(vector)} "
                    "for another. An embedding has one size, whatever the clip's length."
                )
            if bar is not None:
                bar.update()
        return np.stack(vectors)[np.argsort(order)]

    def _each(self, clips: list[Samples]) -> Iterator[Vectors]:
        longest_piece = min(len(clips[0]), self.longest_seconds * SAMPLE_RATE)
        wanted = min(len(clips), int(MOST_SAMPLES_AT_ONCE // longest_piece))
        threads = _threads(wanted) if self.is_threaded else 1
        if threads <= 1:
            yield from map(self._embed_clip, clips)
            return
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            yield from pool.map(self._embed_clip, clips)

    def _embed_clip(self, clip: Samples) -> Vectors:
        count = max(1, math.ceil(len(clip) / SAMPLE_RATE / self.longest_seconds))
        return mean_of([self._embed_piece(piece) for piece in np.array_split(clip, count)])

    def _embed_piece(self, piece: Samples) -> Vectors:
        wave = np.divide(piece, FULL_SCALE, dtype=np.float32)
        vector = as_vector(self.function(wave), self.name)
        if not np.isfinite(vector).all() or not vector.any():
            raise UserError(
                f"{self.name} gave an embedding that is not finite, or all zeros, for a clip of "
                f"{len(piece) / SAMPLE_RATE:.2f} s. Mend the model, or leave such clips out."
            )
        return vector


def repeating_if_short(function: Callable[[Signal], Any], name: str) -> Callable[[Signal], Any]:
    """A clip that is too short for a network's convolutions or pooling is repeated to 2 s."""

    def embed(wave: Signal) -> Any:
        if len(wave) < SAFE_SAMPLES:
            with contextlib.suppress(UserError, RuntimeError):
                if np.isfinite(vector := as_vector(function(wave), name)).all():
                    return vector
            wave = np.resize(wave, SAFE_SAMPLES)
        return function(wave)

    return embed


def as_vector(output: Any, name: str) -> Vectors:
    """A copy of what a model returned, as float32 of shape (size,)."""
    if hasattr(output, "detach"):  # A tensor, on any device and in any precision.
        output = output.detach().float().cpu().numpy()
    gave = type(output).__name__
    try:
        array = np.asarray(output)
    except (ValueError, TypeError, RuntimeError):
        array = np.asarray(None)
    if array.dtype.kind in "iuf":
        if array.squeeze().ndim == 1 and array.size:
            return array.squeeze().astype(np.float32)
        gave = f"numbers of shape {array.shape}"
    raise UserError(f"{name} must give one vector of numbers for a clip, and gave {gave}.")


def mean_of(vectors: Sequence[Vectors]) -> Vectors:
    """The mean direction at the mean length.

    >>> mean_of([np.array([2.0, 0]), np.array([6.0, 0])])
    array([4., 0.], dtype=float32)
    """
    if len(vectors) == 1:
        return vectors[0]
    stacked = np.stack(vectors)
    return unit(unit(stacked).sum(axis=0)) * np.float32(np.linalg.norm(stacked, axis=1).mean())


def _threads(wanted: int) -> int:
    """No more than this process's cores, or than OMP_NUM_THREADS says, as torch has it."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked) > 0:
        return min(wanted, int(asked))
    if wanted <= 2:  # Importing joblib takes longer than a pair of clips does.
        return wanted
    from joblib import cpu_count

    return min(wanted, cpu_count())

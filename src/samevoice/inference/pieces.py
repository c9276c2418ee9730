"""A clip as pieces that a network can hold, and their vectors as one again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samevoice.inference.trimming import RULE, trim
from samevoice.io.audio import SAMPLE_RATE
from samevoice.vectors import Vectors, unit


@dataclass(frozen=True)
class Pieces:
    """`owners` gives the index of each piece's clip, in rising order."""

    samples: list[NDArray[Any]]
    owners: NDArray[np.intp]

    @classmethod
    def cut(
        cls,
        clips: Sequence[NDArray[Any]],
        max_clip_seconds: float,
        trim_db: float | None = None,
        trim_rule: str = RULE,
    ) -> "Pieces":
        """A clip that is still too long once it is trimmed is cut into equal pieces."""
        if trim_db is not None:
            clips = [trim(clip, trim_db, trim_rule) for clip in clips]
        longest = int(max_clip_seconds * SAMPLE_RATE)
        split = [np.array_split(clip, math.ceil(len(clip) / longest)) for clip in clips]
        owners = np.repeat(np.arange(len(clips)), [len(parts) for parts in split])
        return cls([piece for parts in split for piece in parts], owners)

    @property
    def is_last(self) -> NDArray[np.bool_]:
        """Whether each piece ends its clip."""
        return np.append(np.diff(self.owners) > 0, True)

    def join(self, vectors: Vectors) -> Vectors:
        """(pieces, speeds, size) to (clips, size). Directions and lengths are averaged apart."""
        counts = np.bincount(self.owners)
        starts = np.cumsum(counts) - counts
        directions = unit(np.add.reduceat(unit(vectors).sum(axis=1), starts))
        lengths = np.add.reduceat(np.linalg.norm(vectors, axis=2).mean(axis=1), starts) / counts
        return directions * lengths[:, None].astype(np.float32)

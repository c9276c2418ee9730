"""What every kind of MODEL offers. All that stands above it works without torch."""

from collections.abc import Sequence
from typing import Protocol

from tqdm import tqdm

from samevoice.embeddings import Vectors
from samevoice.inference.threshold import Threshold
from samevoice.io.audio import Samples


class Encoder(Protocol):
    @property
    def threshold(self) -> Threshold | None:
        """The cosine from which two clips are of one speaker, if one is known."""

    def embed(self, clips: Sequence[Samples], bar: tqdm | None = None) -> Vectors:
        """(clips, size) for 16 kHz samples, taken as they are. `bar` counts the clips."""

    def fingerprint(self) -> str:
        """Tells this encoder's embeddings from any other's."""

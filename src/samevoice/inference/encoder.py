"""What every kind of MODEL offers. All that stands above it works without torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tqdm import tqdm

from samevoice.inference.threshold import Threshold
from samevoice.io.audio import Samples
from samevoice.vectors import Vectors


class Encoder(Protocol):
    @property
    def threshold(self) -> Threshold | None:
        """The cosine from which two clips are of one speaker, if one is known."""

    def embed(self, clips: Sequence[Samples], bar: tqdm | None = None) -> Vectors:
        """(clips, size) for 16 kHz samples, taken as they are. `bar` counts the clips."""

    def fingerprint(self) -> str:
        """Tells this encoder's embeddings from any other's."""


def keeps_level(encoder: Encoder) -> bool:
    """Whether it is to get clips at the level of their recording, as its own library gives them."""
    return getattr(encoder, "keeps_level", False)


@dataclass(frozen=True)
class Located:
    """An encoder, with the file or folder that it was loaded from."""

    encoder: Encoder
    path: Path

    @property
    def threshold(self) -> Threshold | None:
        return self.encoder.threshold

    @property
    def keeps_level(self) -> bool:
        return keeps_level(self.encoder)

    def embed(self, clips: Sequence[Samples], bar: tqdm | None = None) -> Vectors:
        return self.encoder.embed(clips, bar)

    def fingerprint(self) -> str:
        return self.encoder.fingerprint()

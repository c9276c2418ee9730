"""What `samevoice.load` returns: any encoder, with the care for audio that users expect."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from samevoice.errors import UserError
from samevoice.inference.conditioning import Audio, take_conditioned
from samevoice.inference.encoder import Located
from samevoice.inference.threshold import Conditions, Threshold
from samevoice.inference.unusable import all_usable
from samevoice.io.audio import Samples
from samevoice.runtime.parallel import in_parallel
from samevoice.vectors import Vectors, unit

# Whatever needs polars is imported on use, since that would be a fifth of a cold `verify`.
if TYPE_CHECKING:
    import polars as pl

    from samevoice.embeddings import Embeddings
    from samevoice.scoring.back_end import BackEnd

CLIPS_PER_ROUND = 1000
BACK_END = "back_end.npz"


class Verdict(TypedDict):
    """`same_speaker` is None where no decision can be made, and `reason` then says why."""

    score: float
    threshold: float | None
    threshold_source: str | None
    same_speaker: bool | None
    reason: str | None


@dataclass(frozen=True)
class SpeakerModel:
    """Audio is a path, or 16 kHz samples of any type and scale as an array or a tensor.

    Both are treated alike: channels are averaged, an offset does not count, pauses of 2 s or more
    are left out, and a clip without speech raises `UserError`.
    """

    encoder: Located
    given_back_end: "BackEnd | None" = None

    @cached_property
    def heard(self) -> frozenset[str]:
        """The hashed names of its training speakers, as far as they are on record."""
        from samevoice.corpora.heard import heard_by

        return heard_by(self.encoder.path).hashes

    @cached_property
    def back_end(self) -> "BackEnd | None":
        """What `verify` scores with instead of the cosine: the one given, or the folder's own."""
        if self.given_back_end is None and (self.encoder.path / BACK_END).is_file():
            return self.with_back_end(self.encoder.path / BACK_END).given_back_end
        return self.given_back_end

    def with_back_end(self, path: str | Path) -> "SpeakerModel":
        """`path` is a file that `audit` saved for this model."""
        from samevoice.scoring.back_end import BackEnd

        back_end = BackEnd.read(Path(path).expanduser())
        back_end.require_model(self.encoder.fingerprint(), None, path)
        return replace(self, given_back_end=back_end)

    def embed(self, clips: Iterable[Audio], whole_clips: bool = False) -> Vectors:
        """(clips, size), in float32. With `whole_clips`, speech is not looked for."""
        listed = [] if _is_path(clips) else list(clips)
        if not listed or not (_is_path(listed[0]) or hasattr(listed[0], "__len__")):
            raise UserError("embed takes a list of one or more clips, as in embed([clip]).")
        vectors = []
        for start in range(0, len(listed), CLIPS_PER_ROUND):
            part = listed[start : start + CLIPS_PER_ROUND]
            vectors.append(self.encoder.embed(self._read(part, whole_clips, start)))
        return np.concatenate(vectors)

    def embed_files(self, clips: "pl.DataFrame", whole_clips: bool = False) -> "Embeddings":
        """The rows of a manifest, marked with the encoder that embedded them."""
        from samevoice.inference.files import embed_files

        embeddings = embed_files(self.encoder, clips, whole_clips)
        return replace(embeddings, model=self.encoder.fingerprint())

    def verify(self, first: Audio, second: Audio, threshold: float | None = None) -> Verdict:
        """The cosine of two clips, or their back end's score, and whether it reaches the threshold.

        The model's own threshold decides only on speech as long and as wide in band as it is
        known to hold for. A `threshold` that is given always decides.
        """
        if threshold is not None and not math.isfinite(threshold):
            raise UserError(f"The threshold must be a number, and not {threshold}.")
        if threshold is not None and self.back_end is None and not -1 <= threshold <= 1:
            raise UserError(f"The threshold is a cosine, from -1 to 1, and not {threshold}.")
        clips = self._read([first, second], whole=False)
        score = self._score(self.encoder.embed(clips))
        used = self._threshold() if threshold is None else Threshold(float(threshold), "given")
        reasons = []
        if used is None:
            reasons.append("the model has no threshold")
        elif threshold is None:
            for name, clip in zip(_names([first, second]), clips, strict=True):
                if shortfall := used.conditions.shortfall(clip):
                    reasons.append(f"{name} {shortfall}")
        return {
            "score": score,
            "threshold": None if used is None else used.value,
            "threshold_source": None if used is None else used.source,
            "same_speaker": None if used is None or reasons else score >= used.value,
            "reason": "; ".join(reasons) or None,
        }

    def _score(self, pair: Vectors) -> float:
        if self.back_end is not None:
            return float(self.back_end.score(*pair))
        one, other = unit(pair)
        return float(one @ other)

    def _threshold(self) -> Threshold | None:
        own = self.encoder.threshold
        if self.back_end is None:
            return own
        conditions = Conditions() if own is None else own.conditions
        return Threshold(self.back_end.threshold, self.back_end.threshold_source, conditions)

    def _read(self, clips: list[Audio], whole: bool, first_index: int = 0) -> list[Samples]:
        take = partial(take_conditioned, whole=whole, keep_level=self.encoder.keeps_level)
        # Only decoding pays for worker processes, which may have started in another folder.
        if all(map(_is_path, clips)):
            results = in_parallel(take, [Path(clip).expanduser().absolute() for clip in clips])
        else:
            results = map(take, clips)
        return all_usable(_names(clips, first_index), results)


def _names(clips: list[Audio], first_index: int = 0) -> list[str]:
    numbered = enumerate(clips, first_index)
    return [str(clip) if _is_path(clip) else f"Clip {index}" for index, clip in numbered]


def _is_path(audio: Audio) -> bool:
    return isinstance(audio, str | os.PathLike)

"""What `samevoice.load` returns: any encoder, with the care for audio that users expect."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypedDict

import numpy as np
import polars as pl

from samevoice.embeddings import Embeddings, Vectors, unit
from samevoice.errors import UserError
from samevoice.inference.conditioning import Audio, take_conditioned
from samevoice.inference.encoder import Encoder
from samevoice.inference.files import all_usable, embed_files
from samevoice.inference.threshold import Threshold
from samevoice.io.audio import Samples
from samevoice.runtime.parallel import in_parallel

CLIPS_PER_ROUND = 1000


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

    Both are treated alike: channels are averaged, gain and offset do not count, pauses of 2 s or
    more are left out, and a clip without speech raises `UserError`.
    """

    encoder: Encoder

    def embed(self, clips: Iterable[Audio], whole_clips: bool = False) -> Vectors:
        """(clips, size), in float32. With `whole_clips`, speech is not looked for."""
        listed = [] if _is_path(clips) else list(clips)
        if not listed or not (_is_path(listed[0]) or hasattr(listed[0], "__len__")):
            raise UserError("embed takes a list of one or more clips, as in embed([clip]).")
        vectors = []
        for start in range(0, len(listed), CLIPS_PER_ROUND):
            part = listed[start : start + CLIPS_PER_ROUND]
            vectors.append(self.encoder.embed(_read(part, whole_clips, start)))
        return np.concatenate(vectors)

    def embed_files(self, clips: pl.DataFrame, whole_clips: bool = False) -> Embeddings:
        """The rows of a manifest, marked with the encoder that embedded them."""
        embeddings = embed_files(self.encoder, clips, whole_clips)
        return replace(embeddings, model=self.encoder.fingerprint())

    def verify(self, first: Audio, second: Audio, threshold: float | None = None) -> Verdict:
        """The cosine of two clips, and whether it reaches the threshold.

        The model's own threshold decides only on speech as long and as wide in band as it is
        known to hold for. A `threshold` that is given always decides.
        """
        if threshold is not None and not -1 <= threshold <= 1:
            raise UserError(f"The threshold is a cosine, from -1 to 1, and not {threshold}.")
        clips = _read([first, second], whole=False)
        one, other = unit(self.encoder.embed(clips))
        score = float(one @ other)
        used = self.encoder.threshold if threshold is None else Threshold(float(threshold), "given")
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


def _read(clips: list[Audio], whole: bool, first_index: int = 0) -> list[Samples]:
    take = partial(take_conditioned, whole=whole)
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

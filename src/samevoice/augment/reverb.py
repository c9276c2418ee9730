"""Reverberation with a room response of its own for each example."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from samevoice.augment.base import Augmentation, DrawnArrays
from samevoice.io.audio import SAMPLE_RATE
from samevoice.io.packing import PackedAudio

BEFORE_DIRECT_SOUND = 32


@dataclass(frozen=True, kw_only=True)
class AddReverb(Augmentation):
    """Linear convolution, aligned on the direct sound and brought back to the clean level.

    Waves are (count, samples). A response with no echo leaves them as they are:

    >>> waves, responses = torch.randn(1, 800), torch.eye(64)[None, BEFORE_DIRECT_SOUND]
    >>> AddReverb().apply(waves, 800, {"responses": responses}).allclose(waves, atol=1e-4)
    True
    """

    max_response_seconds: float = 2.0

    @property
    def sounds(self) -> str:
        return "responses"

    def draw(
        self, rng: np.random.Generator, count: int, samples: int, sounds: PackedAudio | None
    ) -> DrawnArrays:
        assert sounds is not None
        length = min(samples, int(self.max_response_seconds * SAMPLE_RATE))
        responses = np.zeros((count, BEFORE_DIRECT_SOUND + length), np.int16)
        for out, row in zip(responses, rng.integers(len(sounds), size=count), strict=True):
            response = np.concatenate([np.zeros(BEFORE_DIRECT_SOUND, np.int16), sounds[row]])
            start = np.abs(response.astype(np.int32)).argmax() - BEFORE_DIRECT_SOUND
            kept = response[start : start + len(out)]
            out[: len(kept)] = kept
        return {"responses": responses}

    def apply(self, waves: Tensor, samples: int, drawn: dict[str, Tensor]) -> Tensor:
        responses = drawn["responses"].float()
        # Long enough that the tail cannot wrap round to the start.
        size = 1 << (samples + responses.shape[1]).bit_length()
        wet = torch.fft.irfft(torch.fft.rfft(waves, size) * torch.fft.rfft(responses, size), size)
        wet = wet.narrow(1, BEFORE_DIRECT_SOUND, samples)
        return wet * (waves.norm(dim=1) / wet.norm(dim=1).clamp(min=1e-9))[:, None]

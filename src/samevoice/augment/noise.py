"""Noise, music and babble from MUSAN."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from samevoice.augment.base import Augmentation, DrawnArrays
from samevoice.io.packing import PackedAudio


@dataclass(frozen=True, kw_only=True)
class AddNoise(Augmentation):
    """Adds the sum of some recordings, at an SNR in dB that holds exactly over the crop.

    `kind` is noise, music or speech. The SNR and the number of sources are drawn between their
    bounds. Waves are (count, samples), and the drawn noises (count, sources, samples).

    >>> import torch
    >>> drawn = {"noises": torch.ones(1, 1, 4), "snrs": torch.tensor([[20.0]])}
    >>> AddNoise(kind="music", snr_low=5, snr_high=20).apply(torch.ones(1, 4), 4, drawn)
    tensor([[1.1000, 1.1000, 1.1000, 1.1000]])
    """

    kind: str
    snr_low: float
    snr_high: float
    sources_low: int = 1
    sources_high: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind not in ("noise", "music", "speech"):
            raise ValueError("kind must be noise, music or speech")
        if self.snr_low > self.snr_high or not 1 <= self.sources_low <= self.sources_high:
            raise ValueError("each low bound must be at most its high bound")

    @property
    def sounds(self) -> str:
        return self.kind

    def draw(
        self, rng: np.random.Generator, count: int, samples: int, sounds: PackedAudio | None
    ) -> DrawnArrays:
        assert sounds is not None
        noises = np.zeros((count, self.sources_high, samples), np.int16)
        sources = rng.integers(self.sources_low, self.sources_high + 1, count)
        for example, wanted in zip(noises, sources, strict=True):
            for noise in example[:wanted]:
                _read_audible(noise, sounds, rng)
        snrs = rng.uniform(self.snr_low, self.snr_high, (count, 1)).astype(np.float32)
        return {"noises": noises, "snrs": snrs}

    def apply(self, waves: Tensor, samples: int, drawn: dict[str, Tensor]) -> Tensor:
        noise = _at_unit_energy(_at_unit_energy(drawn["noises"].float()).sum(dim=1))
        return waves + noise * waves.norm(dim=1, keepdim=True) * 10 ** (-drawn["snrs"] / 20)


def _read_audible(out: np.ndarray, sounds: PackedAudio, rng: np.random.Generator) -> None:
    # Recordings have stretches of digital silence, which no gain can bring to an SNR.
    for _ in range(20):
        row = int(rng.integers(len(sounds)))
        sounds.read_into(out, row, int(rng.integers(sounds.lengths[row])))
        if out[::16].any():
            return


def _at_unit_energy(waves: Tensor) -> Tensor:
    return waves / waves.norm(dim=-1, keepdim=True).clamp(min=1e-9)

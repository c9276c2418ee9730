"""SpeechBrain's augmentations, which draw from the generators that each training step seeds.

Its `AddNoise` and `AddReverb` walk through a loader whose place no checkpoint holds. Here they
draw each recording afresh, and no CSV file has to be made from a user's folder.
"""

import inspect
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from speechbrain.augment.augmenter import Augmenter
from speechbrain.augment.time_domain import AddNoise, AddReverb
from speechbrain.dataio.dataio import load_data_csv
from torch import Tensor, nn

from samevoice.augment.base import Augmentation
from samevoice.config.supplied import NOISES, RESPONSES
from samevoice.errors import UserError
from samevoice.io.audio import FULL_SCALE, Samples, read_audio
from samevoice.io.packing import PackedAudio

KINDS = {NOISES: "noise", RESPONSES: "responses"}


@dataclass(frozen=True, kw_only=True)
class StockAugmentation(Augmentation):
    """One of SpeechBrain's among `augmentations`. A crop that it shortens begins again."""

    module: nn.Module

    @property
    def sounds(self) -> str | None:
        return _kind_of(self.module)

    def apply(self, waves: Tensor, samples: int, drawn: dict[str, Tensor]) -> Tensor:
        takes_lengths = "lengths" in inspect.signature(self.module.forward).parameters
        lengths = {"lengths": waves.new_ones(len(waves))} if takes_lengths else {}
        changed = self.module(waves, **lengths)
        return changed[:, torch.arange(samples, device=waves.device) % changed.shape[1]]


class WavAugment:
    """An `Augmenter`, less its parts that need an `unwanted` kind of sound."""

    def __init__(self, augmenter: Augmenter, unwanted: Collection[str]) -> None:
        if not isinstance(augmenter, Augmenter):
            raise UserError("wav_augment must be SpeechBrain's Augmenter, with a list of parts.")
        parts = augmenter.augmentations.items()
        augmenter.augmentations = {k: part for k, part in parts if _kind_of(part) not in unwanted}
        augmenter.check_min_max_augmentations()
        self.augmenter = augmenter

    @property
    def parts(self) -> list[nn.Module]:
        return list(self.augmenter.augmentations.values())

    @property
    def sounds(self) -> set[str]:
        return {kind for part in self.parts if (kind := _kind_of(part))}

    def __call__(self, waves: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        """The new waves, their samples if any is padded, and the row that each came from."""
        changed, shares = self.augmenter(waves, waves.new_ones(len(waves)))
        rows = self.augmenter.replicate_labels(torch.arange(len(waves), device=waves.device))
        if len(rows) != len(changed):
            raise UserError(
                f"wav_augment makes {len(changed)} waves but {len(rows)} labels, as SpeechBrain's "
                "does with parallel_augment_fixed_bs. Switch that off."
            )
        lengths = (shares * changed.shape[1]).round().long()
        return changed, lengths if shares.min() < 1 else None, rows


class _ListedAudio:
    """The recordings of a user's own CSV file, which is only read."""

    def __init__(self, part: Any) -> None:
        try:
            rows = load_data_csv(part.csv_file, part.replacements).values()
            self.paths = [row["wav"] for row in rows]
            read_audio(self.paths[0])
        except (OSError, LookupError, ValueError) as error:
            raise UserError(
                f"csv_file: {part.csv_file} does not list recordings under ID and wav ({error}). "
                "To draw on musan_folder or rir_folder, write csv_file: !ref <noise_annotation> "
                "or <rir_annotation>, and leave those two keys undefined."
            ) from error

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, row: int) -> Samples:
        return read_audio(self.paths[row])


def connect(part: Any, banks: Mapping[str, PackedAudio]) -> None:
    """Give a stock `AddNoise` or `AddReverb` its recordings, all at 16 kHz."""
    if not isinstance(part, AddNoise | AddReverb) or part.csv_file is None:
        return
    kind = _kind_of(part)
    sounds = _ListedAudio(part) if kind is None else banks.get(kind)
    if isinstance(part, AddNoise):
        part._load_noise = partial(_noises, sounds)
    else:
        part._load_rir = partial(_response, sounds)
        part.reverb_sample_rate = part.clean_sample_rate


def _kind_of(part: object) -> str | None:
    return KINDS.get(getattr(part, "csv_file", ""))


def _below(count: int) -> int:
    return int(torch.randint(count, ()))


def _noises(sounds: Any, lengths: Tensor, samples: int) -> tuple[Tensor, Tensor]:
    noises = np.empty((len(lengths), samples), np.int16)
    for noise in noises:
        recording = sounds[_below(len(sounds))]
        recording.take(_below(len(recording)) + np.arange(samples), out=noise, mode="wrap")
    on_device = torch.from_numpy(noises).to(lengths.device)
    return on_device / FULL_SCALE, torch.full_like(lengths, samples)


def _response(sounds: Any, waves: Tensor) -> Tensor:
    response = torch.from_numpy(sounds[_below(len(sounds))] / FULL_SCALE)
    return response.to(waves)[None, :, None]

"""Training batches. Each follows from the seed, epoch, step and rank, so resuming is exact."""

import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from torch import Tensor

from samevoice.augment import Augmentation
from samevoice.augment.speed import change_speed
from samevoice.augment.stock import WavAugment, connect
from samevoice.config.settings import Settings
from samevoice.embeddings import numbered
from samevoice.io.audio import FULL_SCALE, SAMPLE_RATE
from samevoice.io.packing import PackedAudio
from samevoice.runtime import ranks
from samevoice.runtime.hardware import Hardware
from samevoice.training.augmentations import augmentations_of, stock_parts, wav_augment_of

BATCHES_AHEAD = 8
RESAMPLING_MARGIN = 64
# On a GPU whole clips are padded to multiples of this, so that few graphs serve all lengths.
LENGTH_BUCKET = SAMPLE_RATE // 2
UNCHANGED = Augmentation()


@dataclass(frozen=True)
class TrainingData:
    """`coded` has the same rows as `audio`, empty where a clip has no compressed copy."""

    clips: pl.DataFrame
    audio: PackedAudio
    coded: PackedAudio | None = None
    sounds: dict[str, PackedAudio] = field(default_factory=dict)


class Batch(NamedTuple):
    waves: Tensor
    lengths: Tensor | None
    speakers: Tensor
    languages: Tensor


@dataclass(frozen=True)
class Crops:
    """A batch as read from disk, with the choices that `augmented` carries out."""

    raw: Batch
    samples: int
    samples_after_speed: int
    speeds: list[tuple[float, Tensor]]
    augmentations: list[tuple[Augmentation, Tensor, dict[str, Tensor]]]
    wav_augment: WavAugment | None = None

    def augmented(self) -> Batch:
        waves, kept = self.raw.waves / FULL_SCALE, self.samples_after_speed
        for speed, rows in self.speeds:
            waves[rows, :kept] = change_speed(waves[rows], speed)[:, :kept]
        for augmentation, rows, drawn in self.augmentations:
            source = waves[rows, : augmentation.samples_needed(self.samples)]
            waves[rows, : self.samples] = augmentation.apply(source, self.samples, drawn)
        batch = self.raw._replace(waves=waves[:, : self.samples].contiguous())
        if self.wav_augment is None:
            return batch
        waves, lengths, rows = self.wav_augment(batch.waves)
        return Batch(waves, lengths, batch.speakers[rows], batch.languages[rows])


def speeds_of(settings: Settings) -> list[float]:
    return [1.0, *sorted(set(settings.speaker_speeds) - {1.0})]


def _samples_before_speed(samples: int, speed: float) -> int:
    return samples if speed == 1 else int(samples * speed) + RESAMPLING_MARGIN


class Batches:
    """An epoch has one crop of each clip. Threads read ahead, sharing one copy of the tables."""

    def __init__(self, data: TrainingData, settings: Settings, hardware: Hardware) -> None:
        self.data, self.settings, self.hardware = data, settings, hardware
        self.epoch, self.first_step = 1, 0
        self.speakers = numbered(data.clips["spk_id"]).astype(np.int64)
        self.languages = numbered(data.clips["language"].fill_null("")).astype(np.int64)
        self.speaker_count = int(self.speakers.max()) + 1
        self.speeds = speeds_of(settings)
        self.augmentations, self.wav_augment = augmentations_of(settings), wav_augment_of(settings)
        for part in stock_parts(self.augmentations, self.wav_augment):
            connect(part, data.sounds)
        self.samples = round((settings.sentence_len or 0) * SAMPLE_RATE)

    @property
    def classes(self) -> int:
        return self.speaker_count * len(self.speeds)

    def __len__(self) -> int:
        if self.settings.debug:
            return self.settings.debug_batches
        return -(-len(self.speakers) // self.settings.batch_size)

    def __iter__(self) -> Iterator[Crops]:
        seed, rank = self.settings.seed, ranks.rank()
        order = np.random.default_rng([seed, self.epoch]).permutation(len(self.speakers))
        # The last batch is filled from the first, since batch norm needs full ones.
        filled = np.resize(order, len(self) * self.settings.batch_size)
        rows = filled.reshape(len(self), ranks.count(), -1)[:, rank]
        read = self._read_crops if self.samples else self._read_whole
        ahead: deque[Future[Crops]] = deque()
        with ThreadPoolExecutor(min(self.settings.num_workers, BATCHES_AHEAD)) as readers:
            for step in range(self.first_step, len(self)):
                rng = np.random.default_rng([seed, self.epoch, step + 1, rank])
                ahead.append(readers.submit(read, rows[step], rng))
                if len(ahead) > BATCHES_AHEAD:
                    yield ahead.popleft().result()
            yield from (crops.result() for crops in ahead)

    def _read_whole(self, rows: np.ndarray, rng: np.random.Generator) -> Crops:
        whole = self.data.audio.lengths[rows]
        lengths = whole.clip(max=int(self.settings.max_clip_seconds * SAMPLE_RATE))
        bucket = LENGTH_BUCKET if self.hardware.is_gpu else 1
        samples = math.ceil(lengths.max() / bucket) * bucket
        waves = np.zeros((len(rows), samples), np.int16)
        starts = rng.integers(whole - lengths + 1)
        for wave, row, length, start in zip(waves, rows, lengths, starts, strict=True):
            self.data.audio.read_into(wave[:length], row, int(start))
        put, is_padded = self.hardware.put, bucket > 1 or lengths.min() < samples
        labels = put(self.speakers[rows]), put(self.languages[rows])
        raw = Batch(put(waves), put(lengths) if is_padded else None, *labels)
        return Crops(raw, samples, samples, speeds=[], augmentations=[])

    def _read_crops(self, rows: np.ndarray, rng: np.random.Generator) -> Crops:
        put, samples = self.hardware.put, self.samples
        speeds, choices = rng.integers(len(self.speeds), size=len(rows)), self._choose(rows, rng)
        needed = max([samples, *(each.samples_needed(samples) for each in self.augmentations)])
        span = int(needed * max(self.speeds)) + RESAMPLING_MARGIN
        waves, places = np.empty((len(rows), span), np.int16), rng.random(len(rows))
        for wave, row, choice, speed, place in zip(
            waves, rows, choices, speeds, places, strict=True
        ):
            augmentation = self.augmentations[choice] if choice >= 0 else UNCHANGED
            audio = self.data.audio
            if augmentation.copy_share and self.data.coded:
                audio = self.data.coded
            # All of `wave` is filled, but only this much of it reaches the crop.
            used = _samples_before_speed(augmentation.samples_needed(samples), self.speeds[speed])
            audio.read_into(wave, row, int(place * max(1, audio.lengths[row] - used + 1)))

        drawn = []
        for index, augmentation in enumerate(self.augmentations):
            if len(chosen := np.flatnonzero(choices == index)):
                sounds = self.data.sounds.get(augmentation.sounds or "")
                arrays = augmentation.draw(rng, len(chosen), samples, sounds)
                drawn.append((augmentation, put(chosen), {k: put(v) for k, v in arrays.items()}))
        changed = [
            (self.speeds[index], put(np.flatnonzero(speeds == index)))
            for index in np.unique(speeds[speeds > 0])
        ]
        classes = self.speakers[rows] + speeds * self.speaker_count
        raw = Batch(put(waves), None, put(classes), put(self.languages[rows]))
        return Crops(raw, samples, needed, changed, drawn, self.wav_augment)

    def _choose(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each example's augmentation, or -1 for none."""
        if not self.augmentations:
            return np.full(len(rows), -1)
        weights = np.array([augmentation.weight for augmentation in self.augmentations], float)
        chances = self.settings.augment_prob * weights / weights.sum()
        choices = np.full(len(rows), -1)
        for index, augmentation in enumerate(self.augmentations):
            if augmentation.copy_share and self.data.coded:
                # Only some clips have a copy, so those take this augmentation more often.
                is_drawn = rng.random(len(rows)) < chances[index] / augmentation.copy_share
                choices[is_drawn & (self.data.coded.lengths[rows] > 0)] = index
                chances[index] = 0
        chances = np.append(1 - self.settings.augment_prob, chances)
        if chances.any():
            others = rng.choice(len(chances), len(rows), p=chances / chances.sum()) - 1
            choices = np.where(choices < 0, others, choices)
        return choices

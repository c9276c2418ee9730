"""Clips to embeddings, in batches of like length. A clip's vector never depends on its batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
import torch
from tqdm import tqdm

from samevoice.augment.speed import change_speed
from samevoice.embeddings import Embeddings
from samevoice.errors import UserError
from samevoice.inference.files import embed_files
from samevoice.inference.model import Model
from samevoice.inference.pieces import Pieces
from samevoice.inference.record import stored_threshold
from samevoice.inference.threshold import Threshold
from samevoice.io.audio import FULL_SCALE, SAMPLE_RATE, Samples
from samevoice.io.packing import SPEECH, PackedAudio
from samevoice.runtime import ranks
from samevoice.runtime.hardware import Hardware
from samevoice.vectors import Vectors

SECONDS_PER_BATCH = {"cpu": 24, "cuda": 400}
LEAST_FILL = {"cpu": 0.9, "cuda": 0.7}
# What is held in memory at once, to be sorted by length.
SAMPLES_PER_ROUND = 3600 * SAMPLE_RATE


@dataclass(frozen=True)
class TorchEncoder:
    """A torch model as an `Encoder`. Without `batch_size`, batches hold equal amounts of audio."""

    model: Model
    hardware: Hardware
    batch_size: int | None = None

    @property
    def threshold(self) -> Threshold | None:
        return stored_threshold(self.model.threshold, self.model.about)

    def fingerprint(self) -> str:
        return self.model.fingerprint()

    def embed_files(self, clips: pl.DataFrame) -> Embeddings:
        """Whole clips, as the test protocol has them, straight from their files."""
        return embed_files(self, clips, whole=True)

    def embed_packed(self, clips: pl.DataFrame, packed_folder: Path, title: str = "") -> Embeddings:
        """Under torchrun each rank embeds a share, and all get the whole."""
        audio = PackedAudio(clips, packed_folder / SPEECH)
        shares = np.array_split(np.arange(len(audio)), ranks.count())
        rows = shares[ranks.rank()]
        vectors = []
        rounds = np.cumsum(audio.lengths[rows]) // SAMPLES_PER_ROUND
        hidden = None if title and ranks.rank() == 0 else True
        with tqdm(total=len(rows), desc=title, unit="clip", disable=hidden) as bar:
            for number in np.unique(rounds):
                vectors.append(self.embed([audio[row] for row in rows[rounds == number]], bar))
        return Embeddings(clips, np.concatenate(list(chain(*ranks.gather(vectors)))))

    def embed(self, clips: Sequence[Samples], bar: tqdm | None = None) -> Vectors:
        """One vector for each clip of 16 kHz samples: the mean over its pieces and speeds."""
        options = self.model.options
        pieces = Pieces.cut(clips, options.max_clip_seconds, options.trim_db, self.model.trim_rule)
        batches = list(self._batches([len(piece) for piece in pieces.samples]))
        last_pieces = pieces.is_last

        self.model.encoder.to(self.hardware.device).eval()
        outputs = []
        with torch.no_grad(), self.hardware.autocast(cache_weights=True):
            for batch in batches:
                outputs.append(self._embed_batch([pieces.samples[row] for row in batch]))
                if bar is not None:
                    bar.update(int(last_pieces[batch].sum()))
        vectors = torch.cat(outputs).cpu().numpy()[np.argsort(np.concatenate(batches))]
        if not np.isfinite(vectors).all():
            raise UserError("The model gave embeddings that are not finite. Try --precision fp32.")
        return pieces.join(vectors)

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        kind = self.hardware.device.type
        fill = LEAST_FILL[kind] if self.model.encoder.exact_under_padding else 1
        batch: list[int] = []
        for row in np.argsort(lengths, kind="stable")[::-1].tolist():
            if batch:
                longest = lengths[batch[0]]
                most = self.batch_size or SECONDS_PER_BATCH[kind] * SAMPLE_RATE // longest
                if len(batch) >= most or lengths[row] < fill * longest:
                    yield batch
                    batch = []
            batch.append(row)
        yield batch

    def _embed_batch(self, pieces: list[Samples]) -> torch.Tensor:
        """(pieces, speeds, size)"""
        counts = np.array([len(piece) for piece in pieces])
        padded = np.zeros((len(pieces), counts.max()), np.int16)
        for row, piece in zip(padded, pieces, strict=True):
            row[: len(piece)] = piece
        waves = self.hardware.put(padded) / FULL_SCALE
        vectors = []
        for speed in self.model.options.embedding_speeds:
            changed_counts = (counts / speed).astype(int)
            with torch.autocast(waves.device.type, enabled=False):
                changed = change_speed(waves, speed)[:, : changed_counts.max()]
            lengths = None
            if counts.min() < counts.max():
                lengths = self.hardware.put(changed_counts)
                time = torch.arange(changed.shape[1], device=waves.device)
                changed = changed * (time < lengths[:, None])
            vectors.append(self.model.encoder(changed, lengths))
        return torch.stack(vectors, dim=1)

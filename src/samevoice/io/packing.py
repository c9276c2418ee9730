"""Packed audio: each clip decoded once into 16-bit shards, to be cropped at random.

Clips are looked up by file, size, time, span and channel, so a stopped packing continues, new clips
are added, and those of a changed file or a damaged shard are decoded again.
"""

import functools
import hashlib
import io
import logging
import os
import resource
import shutil
import weakref
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import polars as pl
from tqdm import tqdm

from samevoice.errors import Damaged, UserError, some_of
from samevoice.io.audio import SAMPLE_RATE, UNREADABLE, Recording, Samples, Span, read_clips
from samevoice.io.channels import MIX
from samevoice.io.shards import PLACE, Shard
from samevoice.io.storage import fingerprint, locked, read_record, write_record
from samevoice.io.tables import read_parquet
from samevoice.runtime.parallel import in_parallel

logger = logging.getLogger(__name__)

Reader = Callable[[Recording], list[Samples | str]]

# The parts of a packed folder.
SPEECH, SOUNDS, CODED = "speech", "sounds", "coded"
KEY = ["wav", *Span._fields, "file_bytes", "file_time"]
WAS_UNREADABLE = pl.col("reason").str.starts_with(UNREADABLE).fill_null(False)
# A kill loses at most one shard, and training keeps every shard open if it may.
MOST_SHARDS = 200
FEWEST_CLIPS_IN_SHARD = 500
CLIPS_TO_ESTIMATE_SIZE = 50


def pack(
    clips: pl.DataFrame, folder: Path, reader: Reader = read_clips, is_response: bool = False
) -> pl.DataFrame:
    """Decode those clips that `folder` lacks. Returns all, with the columns of `PLACE` added.

    An unusable clip has a `reason` and no samples.
    """
    if (folder / "pack.json").exists():
        read_record(folder / "pack.json")
    else:
        write_record(folder / "pack.json", {"sample_rate": SAMPLE_RATE})
    clips = with_file_stamps(with_spans(clips.drop(*PLACE, strict=False)))
    index = _read_index(folder, clips)
    # A clip that the disk once failed to deliver gets another try.
    settled = index.filter(~WAS_UNREADABLE)
    new = clips.select(KEY).unique().join(settled, on=KEY, how="anti", nulls_equal=True).sort(KEY)
    if not new.is_empty():
        with locked(folder):
            _remove_damaged(folder)
            _check_free_space(new, folder)
            _write_shards(new, folder, reader, is_response)
        index = _read_index(folder, clips)
    packed = clips.join(index, on=KEY, how="left", nulls_equal=True, maintain_order="left")
    duration = pl.col("samples") / SAMPLE_RATE
    return packed.with_columns(duration=duration).drop("file_bytes", "file_time")


def with_spans(clips: pl.DataFrame) -> pl.DataFrame:
    """With every field of a `Span`. The first release stored tables without the last two."""
    missing = [name for name in ("channel", "vad") if name not in clips.columns]
    return clips.with_columns(pl.lit(None, pl.String).alias(name) for name in missing)


def recordings(clips: pl.DataFrame, is_response: bool = False) -> Iterator[Recording]:
    """The clips in their order, with neighbours from one file joined so that it is read once."""
    rows = with_spans(clips).select("wav", *Span._fields).iter_rows()
    for wav, run in groupby(rows, key=lambda row: row[0]):
        yield Recording(wav, [row[1:] for row in run], is_response)


def with_file_stamps(clips: pl.DataFrame) -> pl.DataFrame:
    def stamp(wav: str) -> tuple[int, int]:
        try:
            status = os.stat(wav)  # noqa: PTH116 (Path is three times slower, over a million files)
        except OSError:
            return -1, -1
        return status.st_size, status.st_mtime_ns

    stamps = np.fromiter(map(stamp, clips["wav"]), np.dtype((np.int64, 2)), len(clips))
    return clips.with_columns(file_bytes=stamps[:, 0], file_time=stamps[:, 1])


def _read_index(folder: Path, clips: pl.DataFrame) -> pl.DataFrame:
    parts = [pl.DataFrame(schema={**clips.select(KEY).schema, **PLACE})]
    parts += (read_parquet(shard.index_path) for shard in Shard.all_in(folder) if shard.is_whole())
    index = pl.concat(parts, how="diagonal").sort(WAS_UNREADABLE, maintain_order=True)
    return index.unique(KEY, keep="first", maintain_order=True)


def _remove_damaged(folder: Path) -> None:
    for shard in Shard.all_in(folder):
        if not shard.is_whole():
            logger.warning("%s or its index is damaged, and is made again.", shard.samples_path)
            shard.remove()


def estimate_samples(clips: pl.DataFrame) -> float:
    """The clips' total length, from decoding a few that are evenly spread."""
    files = clips.filter(pl.col("stop").is_null())
    samples = float((clips["stop"] - clips["start"].fill_null(0)).sum())
    if not files.is_empty():
        some = files.gather_every(max(1, len(files) // CLIPS_TO_ESTIMATE_SIZE))
        decoded = chain.from_iterable(map(read_clips, recordings(some)))
        lengths = [len(clip) for clip in decoded if not isinstance(clip, str)]
        samples += len(files) * sum(lengths) / len(some)
    return samples


def _check_free_space(clips: pl.DataFrame, folder: Path) -> None:
    if len(clips) < 2 * FEWEST_CLIPS_IN_SHARD:
        return
    needed, free = 2 * 1.1 * estimate_samples(clips), shutil.disk_usage(folder).free
    if needed > free:
        raise UserError(
            f"Packing {len(clips):,} clips needs about {needed / 1e9:.1f} GB, and {folder} has "
            f"{free / 1e9:.1f} GB free. Make room, or give --packed_folder on a larger disk."
        )


def _write_shards(keys: pl.DataFrame, folder: Path, reader: Reader, is_response: bool) -> None:
    size = max(FEWEST_CLIPS_IN_SHARD, -(-len(keys) // MOST_SHARDS))
    with tqdm(total=len(keys), desc=f"Packing {folder.name}", unit="clip", disable=None) as bar:
        for part in keys.iter_slices(size):
            # Music and noise are no one's voice, so their channels may be unrelated.
            asked = part.with_columns(channel=pl.lit(MIX)) if folder.name == SOUNDS else part
            decoded = in_parallel(reader, list(recordings(asked, is_response)))
            Shard(folder, fingerprint(part.rows())).write(part, chain.from_iterable(decoded))
            bar.update(len(part))


def content_fingerprint(packed: pl.DataFrame, *columns: str) -> str:
    """Changes with the clips, their order, their sound or `columns`, but not with their place."""
    listed = packed.select("ID", "samples", "checksum", *columns).write_csv()
    return hashlib.sha256(listed.encode()).hexdigest()[:20]


class PackedAudio:
    """Reads the rows that `pack` returned, by number. Safe to share between threads."""

    def __init__(self, packed: pl.DataFrame, folder: Path) -> None:
        self.lengths = packed["samples"].to_numpy()
        self._offsets = packed["offset"].to_numpy()
        names = packed["shard"].drop_nulls().unique().to_list()
        self._shards = packed["shard"].cast(pl.Enum(names)).to_physical().fill_null(0).to_numpy()
        shards = [Shard(folder, name) for name in names]
        if damaged := [shard.samples_path for shard in shards if not shard.is_whole()]:
            raise Damaged(f"{some_of(damaged)}: missing or damaged. Run the prepare stage again.")
        self._paths = [str(shard.samples_path) for shard in shards]
        self._open = _shard_opener(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
        # A shard may have been made again under its name, or be deleted once this is done with.
        self._open.cache_clear()
        weakref.finalize(self, self._open.cache_clear)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int) -> Samples:
        clip = np.empty(self.lengths[row], np.int16)
        self.read_into(clip, row, 0)
        return clip

    def read_into(self, out: Samples, row: int, start: int) -> None:
        """Fill `out` from sample `start` on, beginning the clip again whenever it ends."""
        shard = self._open(self._paths[self._shards[row]])
        length, offset = int(self.lengths[row]), int(self._offsets[row])
        while len(out):
            count = min(len(out), length - start)
            # Plain reads, since mapping 270 GB would count towards a scheduler's memory limit.
            if os.preadv(shard.fileno(), [out[:count].data], 2 * (offset + start)) < 2 * count:
                raise Damaged(f"{shard.name} is cut short. Run the prepare stage again.")
            out, start = out[count:], 0


@functools.cache
def _shard_opener(most_open_files: int) -> "functools._lru_cache_wrapper[_ClosingFile]":
    """All readers together keep a third of the files open that the process may have."""
    return functools.lru_cache(most_open_files // 3 if most_open_files > 0 else None)(_ClosingFile)


class _ClosingFile(io.FileIO):
    """A file that is meant to close when the cache drops it."""

    def __del__(self) -> None:
        self.close()

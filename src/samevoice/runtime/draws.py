"""Seeded draws of speakers and clips, the same on every machine."""

import zlib

import numpy as np
import polars as pl
from numpy.typing import NDArray


def name_hashes(names: pl.Series) -> NDArray[np.uint64]:
    """A number for each name that no library version or other row can change."""
    return np.fromiter((zlib.crc32(name.encode()) for name in names), np.uint64, len(names))


def shuffle_keys(hashes: NDArray[np.uint64], *salt: object) -> NDArray[np.uint64]:
    """A seeded key for each hash. Sorting by it shuffles, and new rows move no old ones."""
    key = np.uint64(zlib.crc32(repr(salt).encode()))
    mixed = hashes | (key << np.uint64(32))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def shuffled(table: pl.DataFrame, column: str, *salt: object) -> pl.DataFrame:
    keys = pl.Series(shuffle_keys(name_hashes(table[column]), *salt))
    return table.sort(keys, column)


def first_of_each_speaker(clips: pl.DataFrame, count: int | pl.Expr) -> pl.DataFrame:
    return clips.filter(pl.int_range(pl.len()).over("spk_id") < count)


def alternating_genders(speakers: pl.DataFrame) -> pl.DataFrame:
    """Reorder so that every head of the table is balanced as far as it can be."""
    turn = pl.int_range(pl.len()).over("gender")
    return speakers.sort(pl.col("gender").is_null(), turn, maintain_order=True)

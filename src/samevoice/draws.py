"""Seeded draws of speakers, clips and trials, the same on every machine."""

import zlib

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.trials import (
    Rows,
    Trials,
)


def name_hashes(names: pl.Series) -> NDArray[np.uint64]:
    """A number for each name that no library version or other row can change."""
    return np.fromiter((zlib.crc32(name.encode()) for name in names), np.uint64, len(names))


def lottery(hashes: NDArray[np.uint64], *salt: object) -> NDArray[np.uint64]:
    """A seeded ticket for each hash. Sorting by it shuffles, and new rows move no old ones."""
    key = np.uint64(zlib.crc32(repr(salt).encode()))
    mixed = hashes | (key << np.uint64(32))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def shuffled(table: pl.DataFrame, column: str, *salt: object) -> pl.DataFrame:
    tickets = pl.Series(lottery(name_hashes(table[column]), *salt))
    return table.sort(tickets, column)


def first_of_each_speaker(clips: pl.DataFrame, count: int | pl.Expr) -> pl.DataFrame:
    return clips.filter(pl.int_range(pl.len()).over("spk_id") < count)


def alternating_genders(speakers: pl.DataFrame) -> pl.DataFrame:
    """Reorder so that every head of the table is balanced as far as it can be."""
    turn = pl.int_range(pl.len()).over("gender")
    return speakers.sort(pl.col("gender").is_null(), turn, maintain_order=True)


PAIRS_PER_SPEAKER = 200


def draw_trials(clips: pl.DataFrame, seed: int, per_speaker: int = PAIRS_PER_SPEAKER) -> Trials:
    """Each speaker's clip pairs, up to `per_speaker`, and as many pairs with other speakers.

    The others share the speaker's gender and language wherever the clips allow it.
    """
    rng = np.random.default_rng(seed)
    speakers = clips["spk_id"].rank("dense").to_numpy()
    languages = clips["language"].fill_null("").rank("dense").to_numpy()
    genders = clips["gender"].fill_null("").rank("dense").to_numpy()
    voices = clips.with_row_index("row").group_by("spk_id", "language", maintain_order=True)
    enrol, test = [np.empty(0, int)], [np.empty(0, int)]
    for rows in voices.agg("row")["row"]:
        own = rows.to_numpy()
        first, second = _distinct_pairs(len(own), per_speaker, rng)
        is_other = speakers != speakers[own[0]]
        same_language = is_other & (languages == languages[own[0]])
        pools = (same_language & (genders == genders[own[0]]), same_language, is_other)
        others = np.flatnonzero(next((pool for pool in pools if pool.any()), is_other))
        possible = len(own) * len(others)
        picks = rng.choice(possible, min(len(first), possible), replace=False)
        enrol += [own[first], own[picks % len(own)]]
        test += [own[second], others[picks // len(own)]]
    enrol_rows, test_rows = np.concatenate(enrol), np.concatenate(test)
    return Trials(clips["ID"], enrol_rows, test_rows, speakers[enrol_rows] == speakers[test_rows])


def _distinct_pairs(count: int, most: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
    """Up to `most` of the pairs i < j, by their rank in the triangle, without listing them all."""
    possible = count * (count - 1) // 2
    ranks = rng.choice(possible, min(most, possible), replace=False)
    second = ((1 + np.sqrt(1 + 8 * ranks)) // 2).astype(int)
    return ranks - second * (second - 1) // 2, second

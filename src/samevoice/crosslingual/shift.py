"""Centroid shift: how far, and how alike, speakers move when they change language."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.crosslingual.uncertainty import jackknife_interval, mean_interval, plain_interval
from samevoice.embeddings import Vectors, numbered, unit

SHUFFLES = 100
SIGN_FLIPS = 9999


def measure_shift(
    clips: pl.DataFrame, pivot: str, models: Iterable[Vectors], seed: int = 0
) -> dict[str, Any]:
    """One language's entry in `shift.json`. Each model gives a vector for each row of `clips`.

    Only lengths and inner products are averaged over models, since their spaces do not line up.
    """
    rng, speakers = np.random.default_rng(seed), numbered(clips["spk_id"])
    rows = [np.flatnonzero(speakers == speaker) for speaker in range(speakers.max() + 1)]
    is_pivot = (clips["language"] == pivot).to_numpy()
    # Row 0 weighs a speaker's clips into their shift; the others do so with shuffled languages.
    contrasts = [_contrasts(is_pivot[own], rng) for own in rows]

    lengths, products, cosines = np.zeros((len(rows), 2)), *np.zeros((2, len(rows), len(rows)))
    count = 0
    for count, vectors in enumerate(models, start=1):
        directions, deltas = unit(vectors), np.empty((len(rows), vectors.shape[1]))
        for speaker, (own, contrast) in enumerate(zip(rows, contrasts, strict=True)):
            shifts = contrast @ directions[own]
            norms = np.linalg.norm(shifts, axis=1)
            deltas[speaker] = shifts[0]
            lengths[speaker] += norms[0], norms[1:].mean()
        products += deltas @ deltas.T
        cosines += unit(deltas) @ unit(deltas).T
        if count == 1:
            first_deltas = deltas
    (magnitudes, floors), products, cosines = lengths.T / count, products / count, cosines / count

    everyone = np.arange(len(rows))
    shared_bounds = jackknife_interval(partial(_between_speakers, products), len(rows))
    consistency_bounds = jackknife_interval(partial(_between_speakers, cosines), len(rows))
    return {
        "speakers": len(rows),
        "models": count,
        "magnitude": magnitudes.mean(),
        "magnitude_interval": plain_interval(mean_interval(magnitudes).clip(min=0)),
        "noise_floor": floors.mean(),
        "noise_floor_interval": plain_interval(mean_interval(floors).clip(min=0)),
        "consistency": _between_speakers(cosines, everyone),
        "consistency_interval": plain_interval(consistency_bounds),
        "shared_shift": np.sqrt(_between_speakers(products, everyone).clip(min=0)),
        "shared_shift_interval": plain_interval(np.sqrt(shared_bounds.clip(min=0))),
        "p_value": _sign_flip_test(products, rng),
        "direction": unit(first_deltas.mean(axis=0)).tolist() if count == 1 else None,
        "arrows": _in_leading_plane(first_deltas).tolist(),
    }


def _contrasts(is_pivot: NDArray, rng: np.random.Generator) -> NDArray:
    true = np.where(is_pivot, -1 / is_pivot.sum(), 1 / (~is_pivot).sum())
    return np.vstack([true, rng.permuted(np.tile(true, (SHUFFLES, 1)), axis=1)])


def _between_speakers(products: NDArray, speakers: NDArray) -> NDArray:
    """The mean over pairs of different speakers, which each speaker's own noise cannot inflate."""
    chosen = np.bincount(speakers, minlength=len(products))
    total = chosen @ products @ chosen - chosen @ np.diagonal(products)
    return total / (len(speakers) * (len(speakers) - 1))


def _sign_flip_test(products: NDArray, rng: np.random.Generator) -> float:
    """How often the mean shift is as long when each speaker's is given a random sign."""
    signs = rng.choice([-1.0, 1.0], (SIGN_FLIPS, len(products)))
    squared_lengths = np.einsum("fs,fs->f", signs @ products, signs)
    as_long = squared_lengths >= products.sum() - 1e-9 * products.trace()
    return max((1 + int(as_long.sum())) / (1 + SIGN_FLIPS), lowest_p_value(len(products)))


def lowest_p_value(speakers: int) -> float:
    """However well they agree, the signs that are all alike give a mean shift as long.

    >>> lowest_p_value(5)
    0.0625
    """
    return 2.0 ** (1 - speakers)


def _in_leading_plane(deltas: NDArray) -> NDArray:
    """The plane ignores the shifts' signs, so it cannot make chance look like agreement."""
    arrows = deltas @ np.linalg.svd(deltas, full_matrices=False)[2][:2].T
    return arrows * np.where(arrows.mean(axis=0) < 0, -1, 1)

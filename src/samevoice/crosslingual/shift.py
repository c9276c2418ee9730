"""Centroid shift: how far, and how alike, speakers move when they change language."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.crosslingual.uncertainty import from_leaving_out, mean_interval, plain_interval
from samevoice.embeddings import numbered
from samevoice.vectors import Vectors, unit

SHUFFLES = 100
SIGN_FLIPS, FLIPS_AT_ONCE = 9999, 909


def measure_shift(
    clips: pl.DataFrame, pivot: str, models: Iterable[Vectors], seed: int = 0
) -> dict[str, Any]:
    """One language's entry in `shift.json`. Each model gives a vector for each row of `clips`.

    Only lengths and inner products are averaged over models, since their spaces do not line up.
    """
    rng, speakers = np.random.default_rng(seed), numbered(clips["spk_id"])
    rows = np.split(np.argsort(speakers, kind="stable"), np.cumsum(np.bincount(speakers))[:-1])
    is_pivot = (clips["language"] == pivot).to_numpy()
    # Row 0 weighs a speaker's clips into their shift; the others do so with shuffled languages.
    contrasts = [_contrasts(is_pivot[own], rng) for own in rows]

    lengths = np.zeros((len(rows), 2))
    all_deltas = all_directions = np.empty((len(rows), 0))
    count = 0
    for count, vectors in enumerate(models, start=1):
        directions, deltas = unit(vectors), np.empty((len(rows), vectors.shape[1]))
        for speaker, (own, contrast) in enumerate(zip(rows, contrasts, strict=True)):
            shifts = contrast @ directions[own]
            norms = np.linalg.norm(shifts, axis=1)
            deltas[speaker] = shifts[0]
            lengths[speaker] += norms[0], norms[1:].mean()
        all_deltas = _joined(all_deltas, deltas)
        all_directions = _joined(all_directions, unit(deltas))
        if count == 1:
            first_deltas = deltas
    magnitudes, floors = lengths.T / count
    shared = Agreement.of(all_deltas / np.sqrt(count))
    consistency = Agreement.of(all_directions / np.sqrt(count))
    return {
        "speakers": len(rows),
        "models": count,
        "magnitude": magnitudes.mean(),
        "magnitude_interval": plain_interval(mean_interval(magnitudes).clip(min=0)),
        "noise_floor": floors.mean(),
        "noise_floor_interval": plain_interval(mean_interval(floors).clip(min=0)),
        "consistency": consistency.mean,
        "consistency_interval": plain_interval(consistency.interval()),
        "shared_shift": np.sqrt(max(shared.mean, 0)),
        "shared_shift_interval": plain_interval(np.sqrt(shared.interval().clip(min=0))),
        "p_value": _sign_flip_test(all_deltas, rng),
        "direction": unit(first_deltas.mean(axis=0)).tolist() if count == 1 else None,
        "arrows": _in_leading_plane(first_deltas).tolist(),
    }


class Agreement(NamedTuple):
    """Inner products between different speakers' shifts, which no speaker's own noise inflates.

    For each speaker, `sums` has those with all others, and `counts` how many they are.
    """

    sums: NDArray
    counts: NDArray

    @classmethod
    def of(cls, deltas: NDArray) -> "Agreement":
        sums = np.einsum("sd,sd->s", deltas, deltas.sum(axis=0) - deltas)
        return cls(sums, np.full(len(deltas), len(deltas) - 1.0))

    @property
    def mean(self) -> float:
        return float(self.sums.sum() / self.counts.sum())

    def without_each(self) -> NDArray:
        """A speaker's products stand in their own sum, and once more in the others'."""
        return (self.sums.sum() - 2 * self.sums) / (self.counts.sum() - 2 * self.counts)

    def interval(self) -> NDArray:
        return from_leaving_out(self.mean, self.without_each())


def _joined(earlier: NDArray, deltas: NDArray) -> NDArray:
    """Rows whose inner products are the sums of both tables', in no more columns than rows."""
    both = np.hstack([earlier, deltas])
    return np.linalg.qr(both.T).R.T if both.shape[1] > len(both) else both


def _contrasts(is_pivot: NDArray, rng: np.random.Generator) -> NDArray:
    true = np.where(is_pivot, -1 / is_pivot.sum(), 1 / (~is_pivot).sum()).astype(np.float32)
    return np.vstack([true, rng.permuted(np.tile(true, (SHUFFLES, 1)), axis=1)])


def _sign_flip_test(deltas: NDArray, rng: np.random.Generator) -> float:
    """How often the mean shift is as long when each speaker's is given a random sign."""
    observed = np.square(deltas.sum(axis=0)).sum() - 1e-9 * np.square(deltas).sum()
    as_long = 0
    for _ in range(SIGN_FLIPS // FLIPS_AT_ONCE):
        signs = rng.choice([-1.0, 1.0], (FLIPS_AT_ONCE, len(deltas)))
        as_long += int((np.square(signs @ deltas).sum(axis=1) >= observed).sum())
    return max((1 + as_long) / (1 + SIGN_FLIPS), lowest_p_value(len(deltas)))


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

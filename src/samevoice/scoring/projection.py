"""Find the directions in which embeddings move with the language, and project them out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.embeddings import Embeddings, group_means, numbered
from samevoice.errors import UserError
from samevoice.scoring.array_files import read_arrays, write_arrays
from samevoice.scoring.step import FittingData, Step
from samevoice.vectors import Vectors, unit

SIGN_FLIPS = 200


@dataclass(frozen=True)
class LanguageProjection(Step):
    directions: Vectors

    title = "language projection"
    needs_development = True

    @classmethod
    def fit(cls, data: FittingData) -> Self:
        return cls(language_directions(data.development.embeddings))

    def transform(self, vectors: Vectors) -> Vectors:
        return project(vectors, self.directions)


def language_directions(embeddings: Embeddings) -> Vectors:
    """Orthonormal rows that span the languages' mean offsets, measured within speakers.

    Only speakers of several languages count, so differences between populations play no part.
    Offsets are averaged over speakers first: one speaker's own offset may be a microphone's.
    An offset no larger than random signs give is left in, since removing it could only cost
    speaker information. So there may be no rows.
    """
    if embeddings.column("spk_id") is None or embeddings.column("language") is None:
        raise UserError("Projection needs each clip's speaker and language; give a manifest.")
    rows = embeddings.clips.with_row_index("row")
    rows = rows.filter(pl.col("language").n_unique().over("spk_id") > 1)
    if rows.is_empty():
        raise UserError("Projection needs speakers who recorded in more than one language.")
    voices = numbered(rows.select(pl.struct("spk_id", "language")).to_series())
    first = np.unique(voices, return_index=True)[1]
    speakers, languages = (numbered(rows[name])[first] for name in ("spk_id", "language"))

    def within_speakers(values: NDArray) -> NDArray:
        return values - group_means(values, speakers)[speakers]

    centroids = group_means(unit(embeddings.vectors[rows["row"].to_numpy()]), voices)
    design = within_speakers(np.eye(languages.max() + 1)[languages])
    # Least squares of centroid on language, with an intercept for each speaker.
    basis, strengths, _ = np.linalg.svd(design, full_matrices=False)
    basis, residuals = basis[:, strengths > 1e-8], within_speakers(centroids)
    _, sizes, directions = np.linalg.svd(basis.T @ residuals, full_matrices=False)
    signs = np.random.default_rng(0).choice([-1, 1], (SIGN_FLIPS, speakers.max() + 1))
    by_chance = [np.linalg.norm((basis.T * each[speakers]) @ residuals, ord=2) for each in signs]
    is_clear = sizes > np.quantile(by_chance, 0.95) * (1 + 1e-6)
    return directions[is_clear][: max(1, centroids.shape[1] // 4)].astype(np.float32)


def project(vectors: Vectors, directions: Vectors) -> Vectors:
    return vectors - (vectors @ directions.T) @ directions


def write_directions(path: Path, directions: Vectors, model: str | None) -> None:
    """`model` is the fingerprint of the weights that they were fitted on, if it is known."""
    write_arrays(path, model, directions=directions)


def read_directions(path: Path) -> tuple[Vectors, str | None]:
    with read_arrays(path, "a projection.npz from `samevoice bilingual`") as (arrays, model):
        directions = arrays["directions"].astype(np.float32)
        if directions.ndim != 2:
            raise ValueError("its directions are not rows")
        return directions, model

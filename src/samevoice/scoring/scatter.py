"""All that a back end needs to know of a set of speakers, in sums that add up over sets."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from samevoice.embeddings import group_means
from samevoice.trials import Rows
from samevoice.vectors import Vectors, unit

# A speaker with more clips weighs no more than this many, so that none decides the fit alone.
MOST_WEIGHT = 50


@dataclass(frozen=True)
class Scatter:
    """Sums over speakers, of unit embeddings.

    `design` and `response` are the normal equations of a speaker's centroid in each language on
    that language, with an intercept for each speaker.
    """

    speakers: int
    sum_of_means: NDArray
    squares_of_means: NDArray
    sum_of_inverse_counts: float
    squares_within: NDArray
    freedom_within: float
    design: NDArray
    response: NDArray

    @classmethod
    def of(
        cls, vectors: Vectors, speakers: Rows, languages: Rows, language_count: int
    ) -> "Scatter":
        """Each clip's speaker is any number, and its language one below `language_count`."""
        _, speakers, counts = np.unique(speakers, return_inverse=True, return_counts=True)
        directions = unit(vectors)
        means = group_means(directions, speakers)
        residuals = directions - means.astype(np.float32)[speakers]

        voices, voice_of_clip = np.unique(
            speakers * language_count + languages, return_inverse=True
        )
        owner, language = np.divmod(voices, language_count)
        design = np.eye(language_count)[language]
        design -= group_means(design, owner)[owner]
        response = design.T @ group_means(residuals, voice_of_clip)

        weights = np.minimum(1, MOST_WEIGHT / counts)
        residuals *= np.sqrt(weights, dtype=np.float32)[speakers, None]
        return cls(
            speakers=len(counts),
            sum_of_means=means.sum(axis=0),
            squares_of_means=means.T @ means,
            sum_of_inverse_counts=np.sum(1 / counts),
            squares_within=(residuals.T @ residuals).astype(float),
            freedom_within=float(weights @ (counts - 1)),
            design=design.T @ design,
            response=response,
        )

    def __add__(self, other: "Scatter") -> "Scatter":
        names = [each.name for each in fields(self)]
        return Scatter(*(getattr(self, name) + getattr(other, name) for name in names))

    @property
    def centre(self) -> NDArray:
        return self.sum_of_means / self.speakers

    @property
    def within(self) -> NDArray:
        """The covariance of a speaker's clips, changes of language included."""
        return self.squares_within / max(1, self.freedom_within)

    @property
    def between(self) -> NDArray:
        """The covariance of the speakers' means, less what their few clips add to it."""
        squares = self.squares_of_means - self.speakers * np.outer(self.centre, self.centre)
        noise = self.within * self.sum_of_inverse_counts / self.speakers
        return squares / max(1, self.speakers - 1) - noise

    @property
    def language_directions(self) -> NDArray:
        """Orthonormal rows along which a speaker moves with the language, the strongest first."""
        strengths, contrasts = np.linalg.eigh(self.design)
        seen = strengths > 1e-8
        effects = (contrasts[:, seen] / np.sqrt(strengths[seen])).T @ self.response
        return np.linalg.svd(effects, full_matrices=False)[2]

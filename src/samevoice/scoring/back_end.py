"""An adapted back end with its threshold, and the small file that holds it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from samevoice.errors import UserError
from samevoice.io.names import speaker_hash
from samevoice.scoring.array_files import read_arrays, write_arrays
from samevoice.scoring.scorer import Comparison, Scorer
from samevoice.scoring.step import steps_named
from samevoice.trials import Scores


@dataclass(frozen=True)
class BackEnd:
    """Scores pairs of one model's embeddings. From `threshold` up, they are one speaker's.

    `steps` names what was chosen, `model` is the fingerprint of the weights if it is known, and
    `speaker_hashes` stand for the speakers whom it was fitted on.

    >>> back_end = BackEnd(Scorer.cosine(2), (), 0.5, "an example")
    >>> back_end.title, back_end.score([[1, 0]], [[3, 4]])
    ('cosine', array([0.6], dtype=float32))
    """

    scorer: Scorer
    steps: tuple[str, ...]
    threshold: float
    threshold_source: str
    model: str | None = None
    speaker_hashes: frozenset[str] = frozenset()

    @property
    def size(self) -> int:
        return len(self.scorer.centre)

    @property
    def title(self) -> str:
        return title_of(self.steps)

    def score(self, enrol: ArrayLike, test: ArrayLike) -> Scores:
        """Embeddings of shape (..., size), as the model gives them, to scores of shape (...)."""
        sides = np.array(np.broadcast_arrays(enrol, test), np.float32)
        self.require_model(None, sides.shape[-1], "The back end")
        vectors = sides.reshape(-1, self.size)
        scores = self.scorer.scores(vectors, *np.split(np.arange(len(vectors)), 2))
        return scores.reshape(sides.shape[1:-1])

    def require_model(self, fingerprint: str | None, size: int | None, path: object) -> None:
        """Refuse another model's embeddings, as far as can be told. `path` names this file."""
        cure = "Run `samevoice audit` with this model to get its own."
        if size is not None and size != self.size:
            raise UserError(f"{path} is for embeddings of size {self.size}, not {size}. {cure}")
        if fingerprint and self.model and fingerprint != self.model:
            raise UserError(f"{path} was fitted on another model's embeddings. {cure}")

    def fitted_on(self, speakers: Iterable[str]) -> list[str]:
        """Those of the speakers whom it was fitted on, going by their names."""
        return sorted(name for name in set(speakers) if speaker_hash(name) in self.speaker_hashes)

    def write(self, path: Path) -> None:
        comparison = self.scorer.comparison
        write_arrays(
            Path(path),
            self.model,
            centre=self.scorer.centre,
            matrix=self.scorer.matrix,
            cross=comparison.cross,
            own=comparison.own,
            offset=comparison.offset,
            steps=np.array(self.steps, str),
            threshold=self.threshold,
            threshold_source=self.threshold_source,
            speaker_hashes=np.array(sorted(self.speaker_hashes), "S"),
        )

    @classmethod
    def read(cls, path: Path) -> "BackEnd":
        with read_arrays(Path(path), "a back end from `samevoice audit`") as (arrays, model):
            centre, matrix, cross, own = (
                arrays[name].astype(np.float32) for name in ("centre", "matrix", "cross", "own")
            )
            fits = centre.shape == matrix.shape[:1] and cross.shape == own.shape == matrix.shape[1:]
            if matrix.ndim != 2 or not fits or (cross < 0).any():
                raise ValueError("its arrays do not fit together")
            return cls(
                Scorer(centre, matrix, Comparison(cross, own, float(arrays["offset"]))),
                tuple(steps_named(arrays["steps"].tolist())),
                float(arrays["threshold"]),
                str(arrays["threshold_source"]),
                model,
                frozenset(arrays["speaker_hashes"].astype(str).tolist()),
            )


def title_of(steps: Sequence[str]) -> str:
    """
    >>> title_of(["mean", "projection", "wccn"])
    'mean subtraction, language projection and WCCN'
    """
    *first, last = [step.title for step in steps_named(steps).values()] or ["cosine"]
    return f"{', '.join(first)} and {last}" if first else last

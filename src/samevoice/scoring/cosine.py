"""Cosine scores, and enrolment from several clips."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from samevoice.embeddings import Embeddings, group_means
from samevoice.errors import UserError, some_of
from samevoice.trials import Rows, Scores, Trials, find_rows
from samevoice.vectors import Vectors, unit

# Small enough that both sides of a block stay in the processor's cache.
VALUES_PER_BLOCK = 1 << 16


def cosine_scores(vectors: Vectors, trials: Trials) -> Scores:
    """`vectors` has a row for each of `trials.ids`."""
    return products(unit(vectors), trials.enrol, trials.test)


def products(vectors: Vectors, enrol: Rows, test: Rows) -> Scores:
    """The dot product of each pair of rows."""
    scores = np.empty(len(enrol), np.float32)
    size = max(1, VALUES_PER_BLOCK // vectors.shape[1])
    for start in range(0, len(enrol), size):
        block = slice(start, start + size)
        one, other = (vectors.take(side[block], 0) for side in (enrol, test))
        np.einsum("ij,ij->i", one, other, out=scores[block])
    return scores


def with_enrolments(embeddings: Embeddings, models: Mapping[str, Sequence[str]]) -> Embeddings:
    """Add a vector for each model: the mean direction of its clips, at their mean length."""
    if taken := sorted(set(models) & set(embeddings.ids)):
        raise UserError(f"Enrolment models need names of their own; {some_of(taken)} are clips.")
    groups = np.repeat(np.arange(len(models)), [len(clips) for clips in models.values()])
    wanted = pl.Series([clip for clips in models.values() for clip in clips])
    members = embeddings.take(find_rows(wanted, embeddings.ids, "the embeddings"))
    lengths = group_means(np.linalg.norm(members.vectors, axis=1, keepdims=True), groups)
    vectors = unit(group_means(unit(members.vectors), groups)) * lengths.astype(np.float32)
    summary = [
        pl.col(name).sum() if name == "duration" else pl.col(name).first()
        for name in members.clips.columns
    ]
    details = members.clips.group_by(pl.Series("model", groups), maintain_order=True).agg(summary)
    details = details.drop("model").with_columns(ID=pl.Series(list(models)))
    clips = pl.concat([embeddings.clips, details])
    return Embeddings(clips, np.vstack([embeddings.vectors, vectors]), embeddings.model)

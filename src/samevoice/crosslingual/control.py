"""Set a change of language against a change of the words, or of the sitting, alone."""

from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from samevoice.crosslingual.contrast import Contrast
from samevoice.crosslingual.shift import Agreement
from samevoice.crosslingual.uncertainty import from_leaving_out, plain_interval
from samevoice.embeddings import Embeddings, group_means, numbered
from samevoice.scoring.bootstrap import FEWEST_SPEAKERS
from samevoice.scoring.breakdown import sides_of
from samevoice.vectors import unit

# The manifest's columns that allow a control, and what a change in each is called.
CONTROLS = {"text": "words", "session": "sitting"}
MOST_CONDITIONS = 40


def control(
    embeddings: Embeddings, everyone: Contrast, column: str, p_target: float
) -> dict[str, Any] | None:
    """The contrast again, with only those trials within a language whose `column` differs.

    None where no speaker has two values of it in one language.
    """
    pairs = everyone.pairs
    enrol, test = sides_of(pairs.trials, embeddings.clips, column)
    differs = (enrol != test) & (np.minimum(enrol, test) > 0)
    keep = differs | ~pairs.shares_language
    contrast = Contrast.of(pairs.where(keep), everyone.scores[keep], p_target, ("within", "across"))
    if "change" not in contrast.figures:
        return None
    return contrast.summary() | {"shift": shared_shifts(embeddings, column)}


def shared_shifts(embeddings: Embeddings, column: str) -> dict[str, Any] | None:
    """The shift that speakers share when `column` alone changes, and when the language does too.

    A condition is a language and a value, such as one sentence. Both figures go from one condition
    to another, so that neither has the advantage of averaging over more words. None where too few
    speakers share conditions.
    """
    clips = embeddings.clips.select("spk_id", "language", label=column).with_row_index("row")
    clips = clips.drop_nulls().with_columns(speaker=pl.col("spk_id").rank("dense") - 1)
    counted = clips.group_by("language", "label").agg(speakers=pl.col("speaker").n_unique())
    common = counted.filter(pl.col("speakers") >= FEWEST_SPEAKERS)
    common = common.sort("speakers", "language", "label", descending=True).head(MOST_CONDITIONS)
    conditions = []
    for (language, _), rows in clips.join(common, ["language", "label"]).group_by(
        "language", "label"
    ):
        vectors = unit(embeddings.vectors[rows["row"].to_numpy()])
        centroids = group_means(vectors, numbered(rows["speaker"]))
        conditions.append((language, np.unique(rows["speaker"].to_numpy()), centroids))

    size = clips["speaker"].n_unique()
    alone, with_language = (Agreement(np.zeros(size), np.zeros(size)) for _ in range(2))
    for (language, who, here), (other_language, others, there) in combinations(conditions, 2):
        both, mine, theirs = np.intersect1d(who, others, return_indices=True)
        if len(both) >= FEWEST_SPEAKERS:
            total = alone if language == other_language else with_language
            found = Agreement.of(there[theirs] - here[mine])
            total.sums[both] += found.sums
            total.counts[both] += found.counts
    if not (alone.counts.any() and with_language.counts.any()):
        return None

    takes_part = alone.counts + with_language.counts > 0
    without_each = _length(with_language.without_each()) - _length(alone.without_each())
    excess = float(_length(with_language.mean) - _length(alone.mean))
    return {
        "alone": float(_length(alone.mean)),
        "with_language": float(_length(with_language.mean)),
        "excess": excess,
        "excess_interval": plain_interval(from_leaving_out(excess, without_each[takes_part])),
    }


def _length(squared: Any) -> Any:
    return np.sqrt(np.maximum(squared, 0))

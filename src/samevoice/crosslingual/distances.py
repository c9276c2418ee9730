"""Set each pair's shift beside its loss in verification and its linguistic distance."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from samevoice.errors import UserError, some_of
from samevoice.io.tables import parse_numbers, read_table, refuse_empty, refuse_rows

# Below this, a rank correlation's 95% interval spans most of -1 to 1 whatever it comes to.
FEWEST_PAIRS_TO_CORRELATE = 10


def read_distances(name: str | None, languages: Collection[str]) -> dict[str, float]:
    """A table of `language` and its `distance` from the pivot, on any scale."""
    if name is None:
        return {}
    path = Path(name).expanduser()
    table = parse_numbers(path, read_table(path, ("language", "distance")), "distance")
    refuse_empty(path, table, "language", "distance")
    is_repeat = ~pl.col("language").is_first_distinct()
    refuse_rows(path, table, is_repeat, "a second row for", "language")
    if not set(languages) & set(table["language"]):
        raise UserError(f"{path} has no distance for any of {some_of(languages, 20)}.")
    return dict(table.select("language", "distance").iter_rows())


def rank_correlation(shifts: Mapping[str, dict[str, Any]], other: str) -> dict[str, float] | None:
    """Spearman's, of the shared shift and `other` across languages. None if they are too few."""
    known = [shift for shift in shifts.values() if shift.get(other) is not None]
    pairs = np.array([(shift["shared_shift"], shift[other]) for shift in known])
    if len(pairs) < FEWEST_PAIRS_TO_CORRELATE or not np.ptp(pairs, axis=0).all():
        return None
    from scipy.stats import spearmanr

    result = spearmanr(pairs)
    return {"rho": float(result.statistic), "p_value": float(result.pvalue), "pairs": len(pairs)}

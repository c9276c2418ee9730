"""Summaries of a transfer matrix. Each is NaN where it is undefined."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def diagnostics(matrix: NDArray, families: Sequence[str | None]) -> dict[str, float]:
    """
    >>> summary = diagnostics(np.ones((3, 3)), ["a", "a", "b"])
    >>> summary["rfd1"], summary["asym_rel"], summary["prop_positive"]
    (0.0, 0.0, 1.0)
    """
    off_diagonal, helps = ~np.eye(len(matrix), dtype=bool), matrix > 0
    rows = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    mass = matrix.clip(min=0) * off_diagonal
    related = np.array([[one == other for other in families] for one in families])
    is_known = None not in families and mass.sum() > 0
    values = {
        "rfd1": np.linalg.norm(matrix - 1) / len(matrix),
        "asym_rel": np.linalg.norm(matrix - matrix.T) / np.linalg.norm(matrix),
        "cos_rows": (rows @ rows.T)[off_diagonal].mean(),
        "prop_positive": helps[off_diagonal].mean(),
        "reciprocity_positive": (helps & helps.T)[off_diagonal].mean(),
        "intra_family_positive": mass[related].sum() / mass.sum() if is_known else np.nan,
    }
    is_defined = np.isfinite(matrix).all()
    return {name: float(value) if is_defined else np.nan for name, value in values.items()}

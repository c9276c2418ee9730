"""Bare embeddings. A `verify` needs no more, and so is spared the import of tables."""

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


def unit(vectors: NDArray[np.floating]) -> Vectors:
    """(..., size) vectors at length 1, so that their products are cosines.

    >>> unit(np.array([[3.0, 4.0]]))
    array([[0.6, 0.8]], dtype=float32)
    """
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    return (vectors / np.maximum(lengths, np.finfo(np.float32).tiny)).astype(np.float32, copy=False)

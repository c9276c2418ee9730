"""The npz files of fitted back ends: plain arrays, a format version and the model's fingerprint."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samevoice.embeddings import UNREADABLE
from samevoice.errors import Damaged, UserError
from samevoice.io.storage import FORMAT_VERSION, atomic, check_version


def write_arrays(path: Path, model: str | None, **arrays: Any) -> None:
    """`model` is the fingerprint of the weights that they were fitted on, if it is known."""
    arrays |= {"model_fingerprint": model or "", "format_version": FORMAT_VERSION}
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


@contextmanager
def read_arrays(path: Path, kind: str) -> Iterator[tuple[dict[str, NDArray], str | None]]:
    """The arrays and the fingerprint. One that the block misses or rejects counts as damage."""
    if not path.is_file():
        raise UserError(f"There is no file {path}; expected {kind}.")
    # Read first, so that a passing fault of the disk is not taken for damage.
    content = io.BytesIO(path.read_bytes())
    try:
        with np.load(content, allow_pickle=False) as stored:
            check_version(int(stored["format_version"]), path)
            arrays = {name: np.asarray(stored[name]) for name in stored}
        if not all(np.isfinite(each).all() for each in arrays.values() if each.dtype.kind == "f"):
            raise ValueError("it holds NaN or infinity")
        yield arrays, str(arrays.get("model_fingerprint", "")) or None
    except (*UNREADABLE, KeyError, OSError) as error:
        raise Damaged(f"{path} is damaged, or is not {kind}. Make or copy it again.") from error

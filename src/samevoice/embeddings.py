"""Embeddings with their clips, and the files that hold them."""

import io
import struct
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.errors import Damaged, UserError, some_of
from samevoice.io.storage import FORMAT_VERSION, atomic, check_version
from samevoice.trials import Rows
from samevoice.vectors import Vectors

# What an npz may say of its clips beside their ids, and the manifest columns these come from.
DETAILS = {"speakers": "spk_id", "durations": "duration", "languages": "language"}
KALDI = (".ark", ".scp", ".txt")
UNREADABLE = (
    *(ValueError, TypeError, EOFError, AssertionError, RuntimeError),
    *(struct.error, zipfile.BadZipFile, zlib.error, TokenError, pl.exceptions.PolarsError),
)


@dataclass(frozen=True)
class Embeddings:
    """One vector for each row of `clips`, which has `ID` and any other manifest columns.

    `model` is the fingerprint of the weights that made them, where it is known.
    `vectors` is float32 of shape (clips, size), at any length. A `duration` is in seconds.

    >>> embeddings = Embeddings(pl.DataFrame({"ID": ["a", "b"]}), np.eye(2, 3, dtype=np.float32))
    >>> second = embeddings.take(np.array([1]))
    >>> second.ids.to_list(), second.vectors.shape
    (['b'], (1, 3))
    """

    clips: pl.DataFrame
    vectors: Vectors
    model: str | None = None

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def ids(self) -> pl.Series:
        return self.clips["ID"]

    def column(self, name: str) -> pl.Series | None:
        """A column of `clips`, if it is known for every clip."""
        known = name in self.clips.columns and not self.clips[name].has_nulls()
        return self.clips[name] if known else None

    def take(self, rows: Rows) -> "Embeddings":
        return Embeddings(self.clips[rows], self.vectors[rows], self.model)


def group_means(vectors: NDArray[np.floating], groups: Rows) -> NDArray[np.floating]:
    """The mean vector of each group, for groups numbered from 0."""
    order, counts = np.argsort(groups, kind="stable"), np.bincount(groups)
    return np.add.reduceat(vectors[order], np.cumsum(counts) - counts) / counts[:, None]


def numbered(names: pl.Series) -> Rows:
    """Names as numbers from 0, in sorted order."""
    return names.rank("dense").to_numpy().astype(np.int32) - 1


def write_embeddings(path: Path, embeddings: Embeddings) -> None:
    """Write the npz that `read_embeddings` reads, with the `DETAILS` that every clip has."""
    arrays = {"embeddings": embeddings.vectors, "format_version": np.array(FORMAT_VERSION)}
    for name, column in {"ids": "ID", **DETAILS}.items():
        if (values := embeddings.column(column)) is not None:
            arrays[name] = np.array(values.to_list())
    if embeddings.model is not None:
        arrays["model_fingerprint"] = np.array(embeddings.model)
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_embeddings(path: Path) -> Embeddings:
    """Read an npz of `ids` (clips,) and `embeddings` (clips, size), or Kaldi's vectors.

    These are an scp, or an ark in binary or text form under any name.
    """
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    is_npz = path.suffix.lower() in (".npz", ".npy") or _starts_like_zip(path)
    try:
        embeddings = _read_npz(path) if is_npz else _read_kaldi(path)
    except UNREADABLE as error:
        raise Damaged(
            f"{path} cannot be read as embeddings: expected a Kaldi ark or scp of vectors, or an "
            f"npz of plain arrays 'ids' and 'embeddings', without pickles ({error})."
        ) from error
    ids, vectors = embeddings.ids, embeddings.vectors
    if vectors.ndim != 2 or len(vectors) != len(ids) or not vectors.size:
        raise Damaged(f"{path} has {len(ids):,} ids for embeddings of shape {vectors.shape}.")
    if len(repeated := ids.filter(ids.is_duplicated()).unique(maintain_order=True)):
        raise UserError(f"{path}: ids must be unique, but {some_of(repeated)} repeat.")
    energy = np.einsum("ij,ij->i", vectors, vectors)
    if len(broken := ids.filter(~np.isfinite(energy) | (energy == 0))):
        raise Damaged(f"{path}: the embeddings of {some_of(broken)} are zero, NaN or infinite.")
    return embeddings


def holds_clips(path: Path, ids: pl.Series) -> bool:
    """Whether a file is there and whole, with the embeddings of these clips in this order."""
    try:
        return path.exists() and read_embeddings(path).ids.equals(ids)
    except Damaged:
        return False


def is_ours(path: Path) -> bool:
    """Whether samevoice wrote an npz file, as far as its contents tell."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"format_version.npy", "embeddings.npy"} <= set(archive.namelist())


def _starts_like_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\3\4"


def _read_npz(path: Path) -> Embeddings:
    # Read first, so that a passing fault of the disk is not taken for damage.
    with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as arrays:
        if not {"ids", "embeddings"} <= set(arrays):
            raise ValueError(f"it holds {some_of(arrays)}")
        check_version(int(arrays.get("format_version", FORMAT_VERSION)), path)
        columns = {
            column: arrays[name].astype(float if column == "duration" else str).tolist()
            for name, column in {"ids": "ID", **DETAILS}.items()
            if name in arrays
        }
        vectors = arrays["embeddings"].astype(np.float32, copy=False)
        model = str(arrays["model_fingerprint"]) if "model_fingerprint" in arrays else None
    if vectors.ndim == 3 and vectors.shape[1] == 1:  # As SpeechBrain returns them.
        vectors = vectors[:, 0]
    return Embeddings(pl.DataFrame(columns), vectors, model)


def _read_kaldi(path: Path) -> Embeddings:
    from samevoice.io.ark import read_ark, read_scp

    ids, vectors = read_scp(path) if path.suffix.lower() == ".scp" else read_ark(path)
    return Embeddings(pl.DataFrame({"ID": ids}), vectors)

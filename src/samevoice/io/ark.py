"""Vectors in Kaldi's ark and scp files, as their ids and one row for each."""

import os
import re
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from kaldiio.matio import read_matrix_or_vector

from samevoice.errors import UserError
from samevoice.io.lists import read_list
from samevoice.io.tables import refuse_rows

BINARY_MARK = b"\0B"
LONGEST_ID = 2048
LONGEST_TEXT_VECTOR = 1 << 20


def read_ark(path: Path) -> tuple[list[str], np.ndarray]:
    ids, vectors = [], []
    with path.open("rb") as ark:
        while (ahead := ark.read(LONGEST_ID)).strip():
            if not (key := re.match(rb"\s*(\S+)[ \t]+(?=\[|\0B)", ahead)):
                raise ValueError(f"expected an id and a vector, not {ahead.strip()[:40]!r}")
            ark.seek(key.end() - len(ahead), os.SEEK_CUR)
            ids.append(key[1].decode("utf-8-sig"))
            vectors.append(_read_vector(ark))
    return ids, _stacked(ids, vectors)


def read_scp(path: Path) -> tuple[list[str], np.ndarray]:
    entries = pl.concat(read_list(path, (2,), "'id file.ark:offset' (commands are never run)"))
    places = pl.col("1").str.extract_groups(r"^(?<ark>.+):(?<offset>[0-9]{1,18})$").struct.unnest()
    entries = entries.with_columns(places).with_row_index("row")
    refuse_rows(path, entries, pl.col("ark").is_null(), "expected 'file.ark:offset'", "1")
    vectors = {}
    # One ark is open at a time, since a job may have written more than a process may open.
    for (name,), part in entries.group_by("ark", maintain_order=True):
        with _find_ark(path, Path(str(name))).open("rb") as ark:
            for row, offset in part.select("row", "offset").iter_rows():
                ark.seek(int(offset))
                vectors[row] = _read_vector(ark)
    ids = entries["0"].to_list()
    return ids, _stacked(ids, [vectors[row] for row in range(len(ids))])


def _find_ark(scp: Path, name: Path) -> Path:
    for place in (name, scp.parent / name, scp.parent / name.name):
        if place.is_file():
            return place
    raise UserError(f"{scp} names {name}, which is neither there nor beside it.")


def _read_vector(ark: BinaryIO) -> np.ndarray:
    # kaldiio's own entry points would also unpickle entries and run commands.
    start = ark.tell()
    is_binary = ark.read(2) == BINARY_MARK
    ark.seek(start)
    return np.squeeze(read_matrix_or_vector(ark)) if is_binary else _read_text_vector(ark)


def _read_text_vector(ark: BinaryIO) -> np.ndarray:
    """kaldiio reads all values as integers if the first is whole, and Kaldi prints 0.0 as 0."""
    line = ark.readline(LONGEST_TEXT_VECTOR).strip()
    if line == b"[":  # A matrix starts its first row on a new line.
        line += ark.readline(LONGEST_TEXT_VECTOR).rstrip()
    if not (line.startswith(b"[") and line.endswith(b"]")):
        raise ValueError(f"expected one row of numbers in brackets, not {line[:40]!r}")
    return np.array(line[1:-1].split(), np.float32)


def _stacked(ids: list[str], vectors: list[np.ndarray]) -> np.ndarray:
    for name, vector in zip(ids, vectors, strict=True):
        if vector.shape != vectors[0].shape:
            raise ValueError(f"{name} has shape {vector.shape}, and {ids[0]} {vectors[0].shape}")
    return np.array(vectors, np.float32)

"""Vectors in Kaldi's ark and scp files, as their ids and one row for each."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from kaldiio.matio import read_ascii_mat, read_matrix_or_vector, read_token

from samevoice.errors import UserError
from samevoice.io.lists import read_list


def read_ark(path: Path) -> tuple[list[str], np.ndarray]:
    ids, vectors = [], []
    with path.open("rb") as ark:
        while key := read_token(ark):
            ids.append(key.strip())
            vectors.append(_read_vector(ark))
    return ids, np.array(vectors, np.float32)


def read_scp(path: Path) -> tuple[list[str], np.ndarray]:
    entries = pl.concat(read_list(path, (2,), "'id file.ark:offset' (commands are never run)"))
    vectors = []
    with ExitStack() as stack:
        arks: dict[str, BinaryIO] = {}
        for place, line in entries.drop("0").iter_rows():
            if not (match := re.fullmatch(r"(.+):(\d+)", place)):
                raise UserError(f"{path}, line {line}: expected 'file.ark:offset', not '{place}'.")
            name = match[1]
            if name not in arks:
                places = (Path(name), path.parent / name, path.parent / Path(name).name)
                found = next((ark for ark in places if ark.is_file()), places[0])
                arks[name] = stack.enter_context(found.open("rb"))
            arks[name].seek(int(match[2]))
            vectors.append(_read_vector(arks[name]))
    return entries["0"].to_list(), np.array(vectors, np.float32)


def _read_vector(ark: BinaryIO) -> np.ndarray:
    # kaldiio's own entry points would also unpickle entries and run commands.
    is_binary = ark.read(2) == b"\0B"
    ark.seek(-2, 1)
    return np.squeeze(read_matrix_or_vector(ark) if is_binary else read_ascii_mat(ark))

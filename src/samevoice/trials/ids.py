"""How the ids of a list find clips: exactly, by the end of a path, or by the side of a call."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.errors import UserError, some_of

Rows = NDArray[np.integer]

SIDES = {
    **dict.fromkeys(("a", "l", "left"), "a"),
    **dict.fromkeys(("b", "r", "right"), "b"),
    **{digit: digit for digit in "0123456789"},
}
SIDE_IN_ID = r":[ab]$"
# Rarer containers, and what toolkits add to a clip's name when they store its vector.
FURTHER_EXTENSIONS = (
    *(".3gp", ".avi", ".gsm", ".mkv", ".mov", ".nist", ".pcm", ".raw", ".wv1", ".wv2"),
    *(".ark", ".npy", ".npz", ".pkl", ".pt", ".pth", ".vec"),
)


def as_side(column: str) -> pl.Expr:
    return pl.col(column).str.to_lowercase().replace_strict(SIDES, default=None)


def needs_sides(sides: pl.Series) -> bool:
    """Not if all name the first side, as in evaluations whose files have only one."""
    return sides.unique().to_list() not in (["a"], ["0"], ["1"])


def with_side(clip: str, side: str) -> pl.Expr:
    return pl.concat_str(pl.col(clip, side).cast(pl.String), separator=":").alias(clip)


def match_ids(wanted: pl.Series, known: pl.Series) -> pl.Series:
    """Where each wanted id stands among the known ones, or null.

    Failing an exact match, a path matches the one known path that ends like it, whatever its
    audio extension: `id1/video/1.wav` finds `vox1/id1/video/1.m4a`. A side, `call:b`, finds
    `call_B` or `call.sph@B`; it is the same as plain `call` only where no other side is listed.

    >>> match_ids(pl.Series(["x:a", "x:b", "y:b"]), pl.Series(["x", "y", "x_B"])).to_list()
    [None, 2, 1]
    """
    rows = _match_paths(wanted, known)
    if rows.has_nulls() and wanted.str.contains(SIDE_IN_ID).any():
        respelt = known.str.replace(r"[-_.:@][aA]$", ":a").str.replace(r"[-_.:@][bB]$", ":b")
        rows = rows.fill_null(_match_paths(wanted, respelt))
        calls = wanted.str.replace(SIDE_IN_ID, "")
        rows = rows.fill_null(_match_paths(calls, known).set(calls.is_duplicated(), None))
    if rows.has_nulls() and known.str.contains(SIDE_IN_ID).any():
        rows = rows.fill_null(_lookup(wanted, known.str.replace(SIDE_IN_ID, "")))
    return rows


def find_rows(wanted: pl.Series, known: pl.Series, missing_from: str) -> Rows:
    """Like `match_ids`, but an id without a match is an error."""
    rows = match_ids(wanted, known)
    if rows.has_nulls():
        missing = wanted.filter(rows.is_null())
        raise UserError(
            f"{len(missing):,} of {len(wanted):,} ids are not in {missing_from}: "
            f"{some_of(missing)}. Its ids look like '{known[0]}'."
        )
    return rows.to_numpy()


def _match_paths(wanted: pl.Series, known: pl.Series) -> pl.Series:
    rows = _lookup(wanted, known)
    if rows.has_nulls():
        wanted_parts, known_parts = _path_parts(wanted), _path_parts(known)
        for depth in wanted_parts.filter(rows.is_null()).list.len().unique():
            tails = known_parts.list.tail(depth).list.join("/")
            rows = rows.fill_null(_lookup(wanted_parts.list.join("/"), tails))
    return rows


def _path_parts(ids: pl.Series) -> pl.Series:
    """Any other ending is part of the name: `call.ch1` is not `call.ch2`."""
    from samevoice.io.containers import EXTENSIONS  # Loads FFmpeg, which exact ids never need.

    extensions = "|".join(extension[1:] for extension in (*EXTENSIONS, *FURTHER_EXTENSIONS))
    bare = ids.str.replace(rf"(?i)(\.({extensions}))+(?<side>:[ab])?$", "$side")
    return bare.str.replace_all("\\", "/", literal=True).str.split("/")


def _lookup(wanted: pl.Series, known: pl.Series) -> pl.Series:
    unambiguous = known.to_frame("id").with_row_index("row").filter(pl.col("id").is_unique())
    found = wanted.to_frame("id").join(unambiguous, on="id", how="left", maintain_order="left")
    return found["row"]

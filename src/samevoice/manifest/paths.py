"""Find the files that a list names, and what their headers say."""

import os
import re
from pathlib import Path

import polars as pl

from samevoice.errors import UserError
from samevoice.io.containers import Header, read_header
from samevoice.runtime.parallel import in_parallel

# $data_root/, ${data_root}/ and {data_root}/, under any name; or the home folder.
ROOT_VARIABLE = r"^(\$[\w.]+|\$?\{[\w.]+\}|~)/"
PATHS_TO_TRY = 20
NO_HEADER = Header(rate=0, channels=0, seconds=float("inf"))


def under(folder: Path, paths: pl.Expr) -> pl.Expr:
    """Paths made absolute, starting from `folder`."""
    paths = paths.str.replace_all("\\", "/", literal=True)
    joined = pl.lit(f"{folder.resolve()}/") + paths
    return pl.when(paths.str.starts_with("/")).then(paths).otherwise(joined)


def located(listing: Path, paths: pl.Series, must_exist: bool) -> pl.Series:
    """Absolute paths. Toolkits start theirs at the list, or at a recipe's folder above it."""
    nearby = [listing.parent, *listing.parent.resolve().parents[:3], Path()]
    wav = pl.col("wav")
    table = pl.DataFrame({"wav": paths}).select(wav.str.replace_all("\\", "/", literal=True))
    table = table.with_columns(root=wav.str.extract(ROOT_VARIABLE).fill_null("")).with_row_index()
    is_table = not re.search(r"\.(scp|json|list)", listing.name.lower())
    parts = []
    for (root,), rows in table.partition_by("root", as_dict=True).items():
        if not root or (listing.parent / root).is_dir():
            # A bare name such as 1.wav may well be found above a table by chance.
            is_bare = is_table and not rows["wav"].str.contains("/").any()
            folder = None if is_bare else _holder(rows["wav"], nearby)
        else:
            rows = rows.with_columns(wav.str.strip_prefix(root).str.strip_chars_start("/"))
            name = "HOME" if root == "~" else root.strip("${}")
            given = os.environ.get(name)
            folder = Path(given) if given else _holder(rows["wav"], nearby)
            if folder is None and must_exist:
                raise UserError(
                    f"{listing}: {root}/{rows['wav'][0]} is not in the list's folder or above it. "
                    f"Say where it is by starting the command with {name}=FOLDER."
                )
        parts.append(rows.with_columns(wav=under(folder or listing.parent, wav)))
    return pl.concat(parts).sort("index")["wav"]


def _holder(paths: pl.Series, folders: list[Path]) -> Path | None:
    relative = paths.filter(~paths.str.starts_with("/"))
    some = relative.gather_every(max(1, len(relative) // PATHS_TO_TRY))
    exists = os.path.exists  # Unlike Path's, it takes an impossible name for a missing file.
    return next((top for top in folders if any(exists(top / path) for path in some)), None)


def headers_of(paths: pl.Series) -> pl.DataFrame:
    """A row of `Header` for each path, with zeros for a file that cannot be opened."""
    files = paths.unique(maintain_order=True)
    headers = [header or NO_HEADER for header in in_parallel(read_header, files.to_list())]
    schema = {"rate": pl.Int64, "channels": pl.Int64, "seconds": pl.Float64}
    found = pl.DataFrame(headers, schema, orient="row").with_columns(wav=files)
    return pl.DataFrame({"wav": paths}).join(found, "wav", "left", maintain_order="left")

"""Find the recordings and the lists in a folder, without opening any."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from samevoice.config.layouts import LAYOUTS
from samevoice.errors import UserError
from samevoice.io.containers import is_audio
from samevoice.manifest import under

MOST_FILES = 20_000_000
LIST_SUFFIXES = ("", ".txt", ".lst", ".list", ".kaldi", ".trial", ".trials", ".tsv", ".csv")
TRIAL_LIST_NAME = re.compile(r"trials?[-_.].+|.+[-_.]trials?([-_.].+)?|veri_test.*", re.IGNORECASE)


def find_audio(folder: Path) -> list[str]:
    """The audio files below a folder, as sorted relative paths. Hidden ones are passed over."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    files = list(islice(_files_below(folder), MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise UserError(f"{folder} holds more than {MOST_FILES:,} files. Give a part of it.")
    top = f"{folder}/"
    found = [name for name in files if is_audio(top + name)]
    if not found:
        raise UserError(f"{folder} holds no audio files.")
    try:
        "".join(found).encode()
    except UnicodeEncodeError:
        odd = next(name for name in found if name != name.encode(errors="replace").decode())
        raise UserError(f"{folder}: the file name {odd!a} is not UTF-8. Rename it.") from None
    return sorted(found)


def _files_below(folder: Path) -> Iterator[str]:
    """Level by level, without following a link to a folder that a shorter path has reached."""
    top = folder.resolve()
    level = [("", str(top))]
    reached = {str(parent) for parent in top.parents}
    while level:
        reached.update(real for _, real in level)
        below = []
        for prefix, real in level:
            with os.scandir(real) as entries:
                for entry in entries:
                    if entry.name[0] == ".":
                        continue
                    # Unlike the entry's own test, this one takes a link to itself for no folder.
                    if entry.is_symlink() and os.path.isdir(entry):  # noqa: PTH112
                        if (target := os.path.realpath(entry)) not in reached:
                            below.append((f"{prefix}{entry.name}/", target))
                    elif entry.is_dir(follow_symlinks=False):
                        below.append((f"{prefix}{entry.name}/", entry.path))
                    else:
                        yield prefix + entry.name
        level = below


def audio_tree(folder: Path, depth: int, layout: str) -> pl.DataFrame:
    """`ID`, the path below `folder`; `wav`; and `parts`, of which each file needs `depth`."""
    files = pl.DataFrame({"ID": find_audio(folder)})
    files = files.with_columns(wav=under(folder, pl.col("ID")), parts=pl.col("ID").str.split("/"))
    shallow = files.filter(pl.col("parts").list.len() < depth)
    if not shallow.is_empty():
        raise UserError(
            f"{shallow['wav'][0]} does not fit the layout {layout}. Move it, or set `corpus` to "
            f"the layout that the folder has: {', '.join(LAYOUTS)}."
        )
    return files


def files_near_top(folder: Path, depth: int = 3) -> list[Path]:
    """Files in the top levels of a folder, without listing each speaker's recordings."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    found = [path for path in entries if path.is_file()]
    inner = [path for path in entries if path.is_dir()]
    if depth > 1 and len(inner) < 100:
        found += [path for part in inner for path in files_near_top(part, depth - 1)]
    return found


def trial_lists_in(folder: Path) -> dict[str, Path]:
    """A list called `trials`; or else those in a folder `trials`; or else any named like one."""
    files = _lists_in(folder)
    if own := [path for path in files if path.stem.lower() == "trials"]:
        return {"trials": min(own, key=lambda path: LIST_SUFFIXES.index(path.suffix.lower()))}
    filed = [path for inner in folder.glob("[Tt]rials/") for path in _lists_in(inner)]
    # WeSpeaker leaves the lists that it downloads beside their Kaldi forms.
    filed = [path for path in filed if path.suffix == ".kaldi"] or filed
    named = [path for path in files if TRIAL_LIST_NAME.fullmatch(path.name)]
    # A table with "trial" in its name is as likely to list clips.
    named = [path for path in named if path.suffix.lower() not in (".csv", ".tsv")]
    return {path.stem: path for path in filed or named}


def _lists_in(folder: Path) -> list[Path]:
    paths = (path for path in folder.glob("[!.]*") if path.suffix.lower() in LIST_SUFFIXES)
    lists = (path for path in paths if not re.search("readme|score|result", path.name.lower()))
    return sorted(path for path in lists if path.is_file())

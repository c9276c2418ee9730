"""What every corpus reader returns."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from samevoice.audio import find_audio
from samevoice.errors import UserError
from samevoice.manifest import under


@dataclass(frozen=True)
class Corpus:
    """A manifest, and the trial lists that came with it, by name.

    A clip whose `split` is set to anything but `train` is never trained on.
    """

    clips: pl.DataFrame
    trial_lists: dict[str, Path] = field(default_factory=dict)


def audio_tree(folder: Path, depth: int, layout: str) -> pl.DataFrame:
    """`ID`, the path below `folder`; `wav`; and `parts`, of which each file needs `depth`."""
    files = pl.DataFrame({"ID": find_audio(folder)})
    files = files.with_columns(wav=under(folder, pl.col("ID")), parts=pl.col("ID").str.split("/"))
    shallow = files.filter(pl.col("parts").list.len() < depth)
    if not shallow.is_empty():
        raise UserError(
            f"{shallow['wav'][0]} does not fit the layout {layout}. Move it, or set `corpus` to "
            "the layout that the folder has: voxceleb, commonvoice, tidyvoice, kaldi, folders, csv."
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

"""A debug run: a few clips, in a folder that no real run reads."""

import atexit
import shutil
import tempfile
from pathlib import Path

import polars as pl

from samevoice.runtime.draws import first_of_each_speaker

BANNER = "DEBUG: a few batches on a few clips, in %s. Its figures mean nothing.%s"
SPEAKERS, CLIPS_PER_SPEAKER, SOUNDS_OF_A_KIND = 16, 3, 3
# A corpus as small as this is taken as it is, with its trial lists.
FEW_CLIPS = 100


def debug_folder(of_real_run: Path, is_kept: bool) -> Path:
    from samevoice.runtime import ranks

    return of_real_run / "debug" if is_kept else ranks.on_first(_temporary_folder)


def _temporary_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="samevoice-debug-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def few_clips(clips: pl.DataFrame) -> pl.DataFrame:
    """Some speakers, taken from each language in turn, to be split afresh."""
    speakers = clips.filter(pl.len().over("spk_id") > 1).unique(
        "spk_id", keep="first", maintain_order=True
    )
    by_turns = speakers.sort(pl.int_range(pl.len()).over("language"), maintain_order=True)
    chosen = clips.join(by_turns.head(SPEAKERS), "spk_id", "semi", maintain_order="left")
    few = first_of_each_speaker(chosen, CLIPS_PER_SPEAKER)
    return few.with_columns(split=pl.lit(None, pl.String))

"""Give bare ids, such as another toolkit's, their speakers, languages and durations."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from samevoice.embeddings import numbered
from samevoice.errors import UserError, some_of
from samevoice.io.lists import read_list
from samevoice.manifest import read_manifest
from samevoice.trials import Trials, match_ids

LABELS = {"spk_id": pl.String, "language": pl.String, "gender": pl.String, "duration": pl.Float64}
NO_SPEAKERS = "An interval resamples speakers, and the ids name none. Give them with --manifest."
SPEAKER_IN_ID = (
    r"^([^/]+)/",  # SPEAKER/...
    r"([^/]+)/[^/]+$",  # .../SPEAKER/clip
    r"([^/]+)/[^/]+/[^/]+$",  # .../SPEAKER/video/clip
    r"([^/-]+)[^/]*$",  # SPEAKER-clip
    r"([^/_]+)[^/]*$",  # SPEAKER_clip
)


def read_labels(paths: Sequence[Path]) -> pl.DataFrame:
    """Read manifests, or Kaldi's `utt2spk` where a file's name says that it is one."""
    parts = [pl.DataFrame(schema={"ID": pl.String, **LABELS})]
    for path in paths:
        if "utt2spk" in path.name.lower():
            pairs = pl.concat(read_list(path, (2,), "'id speaker'"))
            parts.append(pairs.select(ID="0", spk_id="1"))
        else:
            parts.append(read_manifest(path, required=("spk_id",)).select("ID", *LABELS))
    return pl.concat(parts, how="diagonal").unique("ID", keep="first", maintain_order=True)


def with_labels(clips: pl.DataFrame, labels: pl.DataFrame, required: bool = False) -> pl.DataFrame:
    """`labels` wins over what `clips` already says."""
    if labels.is_empty():
        return clips
    rows = match_ids(clips["ID"], labels["ID"])
    if required and rows.has_nulls():
        raise UserError(f"The manifest lacks {some_of(clips['ID'].filter(rows.is_null()))}.")
    found = {name: labels[name].gather(rows) for name in LABELS}
    return clips.with_columns(
        values.fill_null(clips[name]) if name in clips.columns else values
        for name, values in found.items()
    )


def speakers_from_ids(trials: Trials) -> pl.Series | None:
    """The part of each id that names its speaker, if some part agrees with every label."""
    for pattern in SPEAKER_IN_ID if trials.labels is not None else ():
        names = trials.ids.str.extract(pattern)
        if not names.has_nulls():
            speakers = numbered(names)
            if np.array_equal(speakers[trials.enrol] == speakers[trials.test], trials.is_target):
                return names
    return None

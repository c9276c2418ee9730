"""Embed the rows of a manifest straight from their files, a bounded share at a time."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from tqdm import tqdm

from samevoice.embeddings import Embeddings
from samevoice.errors import UserError
from samevoice.inference.conditioning import NO_SPEECH, read_conditioned
from samevoice.inference.encoder import Encoder
from samevoice.inference.threshold import measure_conditions
from samevoice.io.audio import SAMPLE_RATE, Samples
from samevoice.io.packing import SPEECH, PackedAudio, recordings, with_file_stamps
from samevoice.runtime.parallel import in_parallel

FILE_BYTES_PER_ROUND = 1 << 25
MOST_PROBLEMS_SHOWN = 20
CLIPS_TO_MEASURE = 200


def embed_files(encoder: Encoder, clips: pl.DataFrame, whole: bool) -> Embeddings:
    """Each clip's `duration` becomes that of the audio which was embedded."""
    # In the order of the files, each is decoded once however its segments are listed.
    order = clips["wav"].arg_sort().to_numpy()
    clips = clips[order]
    # Files that cannot be there are named before the long work starts.
    sizes = with_file_stamps(clips)["file_bytes"]
    if (sizes < 0).any():
        raise UserError(f"There is no file {clips['wav'].filter(sizes < 0)[0]}.")
    adds_audio = clips["wav"].is_first_distinct() | clips["start"].is_null()
    rounds = (sizes * adds_audio).cum_sum() // FILE_BYTES_PER_ROUND
    read = partial(read_conditioned, whole=whole)
    vectors = []
    durations: list[float] = []
    with tqdm(total=len(clips), desc="Embedding", unit="clip", disable=None) as bar:
        for part in clips.with_columns(_round=rounds).partition_by("_round"):
            results = chain.from_iterable(in_parallel(read, list(recordings(part))))
            decoded = all_usable(_names(part), results)
            vectors.append(encoder.embed(decoded, bar))
            durations += (len(clip) / SAMPLE_RATE for clip in decoded)
    timed = clips.with_columns(duration=pl.Series(durations))
    return Embeddings(timed, np.concatenate(vectors)).take(np.argsort(order))


def conditions_of(clips: pl.DataFrame, packed_folder: Path | None) -> dict[str, float]:
    """A model's `threshold_conditions`, from an even spread of the clips that set its threshold."""
    some = clips.gather_every(math.ceil(len(clips) / CLIPS_TO_MEASURE))
    if packed_folder is not None:
        audio = PackedAudio(some, packed_folder / SPEECH)
        return measure_conditions(audio[row] for row in range(len(audio)))
    results = (read_conditioned(recording, whole=True) for recording in recordings(some))
    return measure_conditions(all_usable(_names(some), chain.from_iterable(results)))


def all_usable(names: Iterable[str], results: Iterable[Samples | str]) -> list[Samples]:
    """The clips, or an error that names the unusable ones."""
    clips, problems = [], []
    for name, result in zip(names, results, strict=True):
        if isinstance(result, str):
            problems.append(f"{name} cannot be used: {result}.")
        else:
            clips.append(result)
    if problems:
        lines = problems[:MOST_PROBLEMS_SHOWN]
        if any(NO_SPEECH in line for line in lines):
            lines.append("Leave such clips out, or embed any sound with `embed --whole_clips`.")
        raise UserError("\n".join(lines))
    return clips


def _names(clips: pl.DataFrame) -> list[str]:
    rows = clips.select("ID", "wav", "start").iter_rows()
    return [wav if start is None else f"Segment {name} of {wav}" for name, wav, start in rows]

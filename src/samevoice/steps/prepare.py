"""Corpus to manifest: decode every clip, and list those that cannot be used."""

import logging
from itertools import chain
from pathlib import Path

import polars as pl
from tqdm import tqdm

from samevoice.config.layouts import MAX_REJECTED_SHARE, corpus_root
from samevoice.corpora import read_corpus
from samevoice.errors import UserError
from samevoice.io.audio import SAMPLE_RATE, measure_clips
from samevoice.io.outputs import Outputs, as_seen_from, claimed, refuse_inside
from samevoice.io.packing import PLACE, SPEECH, pack, recordings
from samevoice.io.tables import write_table
from samevoice.manifest import write_manifest
from samevoice.runtime.parallel import in_parallel

logger = logging.getLogger(__name__)

MANIFEST, REJECTED = "manifest.csv", "rejected.csv"
OUTPUTS = Outputs("prepare", results=(MANIFEST, REJECTED))


def prepare(
    corpus: str,
    folder: Path,
    out: Path,
    packed_folder: Path | None = None,
    max_rejected_share: float = MAX_REJECTED_SHARE,
) -> None:
    """Write `manifest.csv` and `rejected.csv`. With `packed_folder`, keep the decoded audio."""
    root = corpus_root(folder)
    refuse_inside(out, root)
    if packed_folder:
        refuse_inside(packed_folder / SPEECH, root)
    if (out / MANIFEST).resolve() == folder.resolve():
        raise UserError(f"That would write over {folder}. Choose another --out.")
    clips = read_corpus(corpus, folder).clips
    with claimed(out, OUTPUTS, {"corpus": as_seen_from(out, root)}):
        clips = pack(clips, packed_folder / SPEECH) if packed_folder else _measure(clips)
        usable = without_rejected(clips, out / REJECTED, max_rejected_share)
        write_manifest(out / MANIFEST, usable.drop(*PLACE, strict=False))
    logger.info("%s: %s.", out / MANIFEST, describe(usable))


def _measure(clips: pl.DataFrame) -> pl.DataFrame:
    order = clips["wav"].arg_sort()
    measured = chain.from_iterable(in_parallel(measure_clips, list(recordings(clips[order]))))
    rows = [
        (None, outcome) if isinstance(outcome, str) else (outcome / SAMPLE_RATE, None)
        for outcome in tqdm(measured, "Checking", len(clips), unit="clip", disable=None)
    ]
    schema = {"duration": pl.Float64, "reason": pl.String}
    return clips.with_columns(pl.DataFrame(rows, schema, orient="row")[order.arg_sort()])


def without_rejected(clips: pl.DataFrame, listing: Path, max_share: float) -> pl.DataFrame:
    """List the clips that have a `reason`, and return the others unless too many are lost."""
    rejected = clips.filter(pl.col("reason").is_not_null())
    write_table(listing, rejected.select("ID", "wav", "reason"))
    if not rejected.is_empty():
        summary = (
            f"{len(rejected):,} of {len(clips):,} clips cannot be used, such as "
            f"{rejected['wav'][0]}: {rejected['reason'][0]}. They are listed in {listing}."
        )
        if len(rejected) > max_share * len(clips) or len(rejected) == len(clips):
            cure = f"Mend them, or raise --max_rejected_share above {max_share}."
            raise UserError(f"{summary} {cure}")
        logger.warning(summary)
    return clips.filter(pl.col("reason").is_null())


def counts(clips: pl.DataFrame) -> dict[str, float]:
    hours = round(float(clips["duration"].sum()) / 3600, 2)
    return {"clips": len(clips), "speakers": clips["spk_id"].n_unique(), "hours": hours}


def describe(clips: pl.DataFrame) -> str:
    return "{clips:,} clips of {speakers:,} speakers, {hours:,} hours".format(**counts(clips))

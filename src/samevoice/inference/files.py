"""Embed the rows of a manifest straight from their files, a bounded share at a time."""

import logging
import math
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl
from tqdm import tqdm

from samevoice.embeddings import Embeddings
from samevoice.errors import UserError
from samevoice.inference.conditioning import read_conditioned
from samevoice.inference.encoder import Encoder, keeps_level
from samevoice.inference.kept_rounds import KeptRounds
from samevoice.inference.threshold import measure_conditions
from samevoice.inference.unusable import all_usable, described
from samevoice.io.audio import SAMPLE_RATE
from samevoice.io.packing import KEY, SPEECH, PackedAudio, recordings, with_file_stamps
from samevoice.io.storage import fingerprint
from samevoice.runtime.parallel import in_parallel, rank_and_count

logger = logging.getLogger(__name__)

STAMPS = ("file_bytes", "file_time")
FILE_BYTES_PER_ROUND = 1 << 25
MOST_FILES_PER_ROUND = 500
CLIPS_TO_MEASURE = 200


def embed_files(encoder: Encoder, clips: pl.DataFrame, whole: bool) -> Embeddings:
    """Each clip's `duration` becomes that of the audio which was embedded."""
    refuse_unusable(absent_files(clips))
    parts = []
    with tqdm(total=len(clips), desc="Embedding", unit="clip", disable=None) as bar:
        for part in _rounds(with_file_stamps(clips).with_row_index("_row")):
            embedded, unusable = _embed_round(encoder, part, whole, bar)
            refuse_unusable(unusable)
            parts.append(embedded)
    return _as_embeddings(pl.concat(parts).sort("_row").drop("_row"))


def embed_resuming(
    encoder: Encoder, clips: pl.DataFrame, folder: Path, whole: bool = False
) -> tuple[Embeddings, pl.DataFrame]:
    """The usable clips' embeddings, in their order; and the other clips, with a `reason`.

    Finished rounds stay in `folder`, so a later call embeds only what is new or has changed.
    Under torchrun the ranks share the rounds, and only the first is sure to get every clip back.
    """
    model = encoder.fingerprint()
    clips = with_file_stamps(clips.drop("reason", strict=False))
    key = [name for name in clips.columns if name in KEY]
    kept = KeptRounds(folder / fingerprint(model, whole), clips.select(key))
    rank, ranks = rank_and_count()
    # Rounds are dealt out before finished clips are dropped, so all ranks deal alike.
    share = _rounds(clips.unique(key, maintain_order=True))[rank::ranks]
    todo = kept.missing_from(share)
    total, left = sum(map(len, share)), sum(map(len, todo))
    if left < total:
        logger.info("Continuing: %d of %d clips are embedded already.", total - left, total)
    failures = []
    with tqdm(total=left, desc="Embedding", unit="clip", disable=rank > 0 or None) as bar:
        for part in todo:
            embedded, unusable = _embed_round(encoder, part, whole, bar)
            kept.add(embedded)
            failures.append(unusable)
    reasons = kept.reasons_of_all_ranks(failures)
    usable = kept.joined_to(clips).select(*clips.columns, "vector")
    unusable = clips.join(reasons, key, nulls_equal=True, maintain_order="left")
    return _as_embeddings(usable, model), unusable.drop(STAMPS)


def absent_files(clips: pl.DataFrame) -> pl.DataFrame:
    """The clips that are plainly unusable before any is opened, with a `reason`."""
    absent = with_file_stamps(clips).filter(pl.col("file_bytes") <= 0)
    reason = pl.col("file_bytes").replace_strict({-1: "no such file", 0: "empty file"})
    return absent.with_columns(reason=reason).drop(STAMPS)


def _rounds(clips: pl.DataFrame) -> list[pl.DataFrame]:
    # In the order of the files, each is decoded once however its segments are listed.
    clips = clips.sort("wav", maintain_order=True)
    adds_audio = clips["wav"].is_first_distinct() | clips["start"].is_null()
    sizes = clips["file_bytes"].clip(FILE_BYTES_PER_ROUND // MOST_FILES_PER_ROUND)
    rounds = (sizes * adds_audio).cum_sum() // FILE_BYTES_PER_ROUND
    return clips.with_columns(_round=rounds).partition_by("_round", include_key=False)


def _embed_round(
    encoder: Encoder, clips: pl.DataFrame, whole: bool, bar: tqdm
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The usable clips with their `duration` and `vector`, and the others with their `reason`."""
    read = partial(read_conditioned, whole=whole, keep_level=keeps_level(encoder))
    results = list(chain.from_iterable(in_parallel(read, list(recordings(clips)))))
    decoded = [result for result in results if not isinstance(result, str)]
    reasons = pl.Series([r if isinstance(r, str) else None for r in results], dtype=pl.String)
    bar.update(len(results) - len(decoded))
    usable = clips.filter(reasons.is_null())
    if decoded:
        usable = usable.with_columns(
            duration=pl.Series([len(clip) / SAMPLE_RATE for clip in decoded]),
            vector=pl.Series(encoder.embed(decoded, bar)),
        )
    return usable, clips.with_columns(reason=reasons).drop_nulls("reason")


def _as_embeddings(clips: pl.DataFrame, model: str | None = None) -> Embeddings:
    vectors = clips["vector"].to_numpy(writable=True)
    return Embeddings(clips.drop("vector", *STAMPS), vectors, model)


def conditions_of(clips: pl.DataFrame, packed_folder: Path | None) -> dict[str, float]:
    """A model's `threshold_conditions`, from an even spread of the clips that set its threshold."""
    some = clips.gather_every(math.ceil(len(clips) / CLIPS_TO_MEASURE))
    if packed_folder is not None:
        audio = PackedAudio(some, packed_folder / SPEECH)
        return measure_conditions(audio[row] for row in range(len(audio)))
    results = (read_conditioned(recording, whole=True) for recording in recordings(some))
    return measure_conditions(all_usable(_names(some), chain.from_iterable(results)))


def refuse_unusable(clips: pl.DataFrame, *advice: str) -> None:
    """Raise for clips that have a `reason`, if there are any."""
    if not clips.is_empty():
        problems = list(zip(_names(clips), clips["reason"], strict=True))
        raise UserError("\n".join([described(problems), *advice]))


def _names(clips: pl.DataFrame) -> list[str]:
    rows = clips.select("ID", "wav", "start").iter_rows()
    return [wav if start is None else f"Segment {name} of {wav}" for name, wav, start in rows]

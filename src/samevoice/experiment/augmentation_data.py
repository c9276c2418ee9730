"""Pack what a recipe's augmentations need: noises, room responses and compressed copies."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from samevoice.config.settings import Settings
from samevoice.corpora.sounds import FOLDER_KEYS, RESPONSES, read_sounds, sounds_folder
from samevoice.experiment.debug import SOUNDS_OF_A_KIND
from samevoice.io.encoding import read_compressed
from samevoice.io.packing import CODED, PLACE, SOUNDS, SPEECH, PackedAudio, pack
from samevoice.runtime.draws import name_hashes, shuffle_keys
from samevoice.steps.prepare import without_rejected
from samevoice.training.augmentations import augmentations_of, sounds_needed
from samevoice.training.batches import TrainingData

CODED_PLACE = {f"coded_{name}": name for name in ("shard", "offset", "samples")}


def sound_folders(stages: Sequence[Settings]) -> dict[str, Path]:
    """The folder of each kind of sound that is needed, or an error that says where to get it."""
    kinds = {kind for stage in stages for kind in sounds_needed(stage)}
    keys = {kind: FOLDER_KEYS[kind] for kind in sorted(kinds)}
    return {kind: sounds_folder(key, getattr(stages[0], key)) for kind, key in keys.items()}


def list_sounds(stages: Sequence[Settings]) -> dict[str, pl.DataFrame]:
    listed = {kind: read_sounds(kind, folder) for kind, folder in sound_folders(stages).items()}
    if stages[0].debug:
        return {kind: sounds.head(SOUNDS_OF_A_KIND) for kind, sounds in listed.items()}
    return listed


def pack_sounds(
    listed: dict[str, pl.DataFrame], packed_folder: Path, listing: Path, max_rejected_share: float
) -> pl.DataFrame:
    """The usable recordings of all kinds, with a column `kind`."""
    columns = {"ID": pl.String, "kind": pl.String, **PLACE}
    parts = [pl.DataFrame(schema=columns)]
    for kind, clips in listed.items():
        packed = pack(clips, packed_folder / SOUNDS, is_response=kind == RESPONSES)
        own_listing = listing.with_stem(f"{listing.stem}-{kind}")
        usable = without_rejected(packed, own_listing, max_rejected_share)
        parts.append(usable.with_columns(kind=pl.lit(kind)).select(*columns))
    return pl.concat(parts)


def codec_share(stages: Sequence[Settings]) -> float:
    drawn = [each for stage in stages for each in augmentations_of(stage)]
    return max((each.copy_share for each in drawn), default=0.0)


def with_coded_copies(clips: pl.DataFrame, share: float, packed_folder: Path) -> pl.DataFrame:
    """Add the columns of `CODED_PLACE`, with 0 samples for the clips that get no copy."""
    if not share:
        return clips
    is_chosen = shuffle_keys(name_hashes(clips["ID"]), "codec") / 2.0**64 < share
    copies = pack(clips.filter(is_chosen), packed_folder / CODED, read_compressed)
    joined = clips.join(copies.select("ID", **CODED_PLACE), "ID", "left", maintain_order="left")
    return joined.with_columns(pl.col("coded_offset", "coded_samples").fill_null(0))


def training_data(clips: pl.DataFrame, sounds: pl.DataFrame, packed_folder: Path) -> TrainingData:
    coded = None
    if "coded_shard" in clips.columns:
        coded = PackedAudio(clips.select(*CODED_PLACE).rename(CODED_PLACE), packed_folder / CODED)
    banks = {
        str(kind): PackedAudio(rows, packed_folder / SOUNDS)
        for (kind,), rows in sounds.partition_by("kind", as_dict=True).items()
    }
    audio = PackedAudio(clips, packed_folder / SPEECH)
    return TrainingData(clips.select("spk_id", "language"), audio, coded, banks)

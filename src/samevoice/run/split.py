"""A run's split: made once, free of leaks, and kept as it is after training has begun."""

import os
from collections.abc import Collection
from pathlib import Path

import polars as pl

from samevoice.config.descriptions import arguments_of
from samevoice.config.settings import Settings
from samevoice.corpora import split
from samevoice.corpora.heard import Heard, heard_by, refuse_heard, was_heard
from samevoice.corpora.leaks import people, shares_audio, with_sure_checksums
from samevoice.errors import UserError, some_of
from samevoice.inference.loading import load_model
from samevoice.io.packing import pack
from samevoice.runtime.draws import first_of_each_speaker

# With other values of these, a run asks for another split.
SPLIT_KEYS = ("split_seed", "valid_share", "test_share", "max_held_out_speakers")


def heard_at_start(settings: Settings) -> Heard:
    if settings.initial_model is None:
        return Heard(unknown=bool(arguments_of(settings.compute_features).get("source")))
    return heard_by(settings.initial_model, load_model(settings.initial_model).about)


def not_to_hold_out(settings: Settings) -> Collection[str]:
    return () if settings.speakers_are_new else heard_at_start(settings).hashes


def split_run(
    clips: pl.DataFrame,
    listed: pl.Series | None,
    settings: Settings,
    packed_folder: Path,
    begun: pl.DataFrame | None,
) -> split.Split:
    """Pack and split a corpus. `begun` is the split that training has begun on, if it has."""
    heard = not_to_hold_out(settings)
    if begun is not None:
        clips = _with_linked(clips, begun)
    packed = pack(split.candidates(clips, listed), packed_folder)
    sure = with_sure_checksums(packed, packed_folder)
    if begun is None:
        chosen, left_out = split.split_corpus(sure, listed, settings, heard)
    else:
        chosen, left_out = _as_begun(sure, listed, begun)
        refuse_leaks(chosen, heard, "Train afresh in another --output_folder.")
    places = chosen.select("ID", "split").join(packed.drop("split"), "ID", maintain_order="left")
    return split.Split(places.select(packed.columns), left_out)


def refuse_leaks(clips: pl.DataFrame, heard: Collection[str], cure: str) -> None:
    """Check a split that was made earlier, perhaps for another starting model or trial list."""
    for part, use in (("test", "test"), ("valid", "validation")):
        held_out = clips.filter(split=part)
        refuse_heard(held_out["spk_id"].filter(was_heard(held_out, heard)), use, cure)
        others = clips.filter(~pl.col("split").is_in([part, "test"]))
        is_held_out = pl.col("spk_id").is_in(held_out["spk_id"].unique().implode())
        leaked = others.filter(is_held_out | shares_audio(others, held_out))
        if not leaked.is_empty():
            raise UserError(
                f"{len(leaked):,} clips of the run's other parts have the same audio or speaker "
                f"as its {use} clips: {some_of(leaked['ID'])}. {cure}"
            )


def _as_begun(clips: pl.DataFrame, listed: pl.Series | None, begun: pl.DataFrame) -> split.Split:
    """Training gains whatever is new, so that its fingerprint shows a corpus that has grown."""
    clips = clips.with_columns(people(clips))
    train, valid, test = (
        begun.filter(split=part).select("ID").join(clips, "ID", maintain_order="left")
        for part in ("train", "valid", "test")
    )
    if listed is not None:
        test = clips.filter(pl.col("ID").is_in(listed.implode()))
    else:
        marked, _ = split.without_repeats(clips.filter(split.IS_TEST))
        test = pl.concat([test, marked]).filter(pl.col("ID").is_first_distinct())
    used = pl.concat([train, valid, test])
    unused = clips.join(used, "ID", "anti", maintain_order="left")
    new, left_out = split.apart_from(unused, pl.concat([valid, test]))
    train = pl.concat([train, new.filter(split.MAY_TRAIN)])
    # A stored split holds no rejected clips, but the run must go on listing them.
    lost = unused.filter(samples=0).join(pl.concat([valid, test]), "spk_id", "semi")
    test = pl.concat([test, first_of_each_speaker(lost, split.HELD_OUT_CLIPS_PER_SPEAKER)])
    return split.Split(split.joined(train, valid, test), left_out)


def _with_linked(clips: pl.DataFrame, begun: pl.DataFrame) -> pl.DataFrame:
    """A stored split may reach a listed file through a link that a listing passes over."""
    missing = begun.join(clips, "ID", "anti").with_columns(split=None)
    real = pl.Series([os.path.realpath(wav) for wav in missing["wav"]], dtype=pl.String)
    linked = missing.filter((real != missing["wav"]) & real.is_in(clips["wav"].implode()))
    return pl.concat([clips, linked], how="diagonal_relaxed").select(clips.columns)

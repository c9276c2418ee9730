"""Divide a corpus's speakers among training, validation and test, with none in two parts."""

import logging

import polars as pl

from samevoice.draws import alternating_genders, first_of_each_speaker, shuffled
from samevoice.errors import UserError
from samevoice.settings import DataSettings
from samevoice.trials import Trials

logger = logging.getLogger(__name__)

HELD_OUT_CLIPS_PER_SPEAKER = 30
FEWEST_HELD_OUT = 2
# With fewer, a validation EER says little, so take this many where the corpus can spare them.
USEFUL_HELD_OUT = 6


def split_corpus(
    clips: pl.DataFrame, trial_lists: dict[str, Trials], settings: DataSettings
) -> pl.DataFrame:
    """The clips that a run uses, with `split` set to `train`, `valid` or `test`."""
    may_train = pl.col("split").is_null() | (pl.col("split") == "train")
    if trial_lists:
        listed = pl.concat([trials.ids for trials in trial_lists.values()])
        test = clips.filter(pl.col("ID").is_in(listed.implode()))
    elif (clips["split"] == "test").any():
        test = clips.filter(pl.col("split") == "test")
    else:
        test = _hold_out(clips.filter(may_train), settings.test_share, settings, "test")
        if test.is_empty():
            raise UserError(
                f"With no trial list, {FEWEST_HELD_OUT} speakers with several clips are held out "
                "for testing and 2 more are trained on, but there are "
                f"{clips['spk_id'].n_unique()} speakers with {len(clips)} clips in all."
            )

    barred = pl.concat([test, clips.filter(pl.col("split") == "test")])
    others = clips.join(barred, on="spk_id", how="anti", maintain_order="left")
    valid = others.filter(pl.col("split").is_in(["valid", "validation", "dev"]))
    if valid.is_empty() and settings.valid_share > 0:
        valid = _hold_out(others.filter(may_train), settings.valid_share, settings, "validation")
        if valid.is_empty():
            logger.warning("Too few speakers to validate on any; the last epoch is kept.")
    train = others.filter(may_train).join(valid, on="spk_id", how="anti", maintain_order="left")
    train = _without_held_out_audio(train, pl.concat([valid, test]))
    if train["spk_id"].n_unique() < 2:
        raise UserError(
            f"Of {clips['spk_id'].n_unique()} speakers, fewer than 2 are left for training once "
            "those of the trials and of validation are set aside."
        )
    parts = {"train": train, "valid": valid, "test": test}
    return pl.concat(part.with_columns(split=pl.lit(name)) for name, part in parts.items())


def _hold_out(clips: pl.DataFrame, share: float, settings: DataSettings, use: str) -> pl.DataFrame:
    """Some speakers' clips, or none if the speakers are too few."""
    speakers = clips.group_by("spk_id").agg(pl.col("gender").first(), clips=pl.len())
    wanted = max(round(share * len(speakers)), min(USEFUL_HELD_OUT, len(speakers) // 4))
    wanted = max(FEWEST_HELD_OUT, min(wanted, settings.max_held_out_speakers, len(speakers) - 2))
    eligible = shuffled(speakers.filter(pl.col("clips") > 1), "spk_id", settings.split_seed, use)
    if len(eligible) < FEWEST_HELD_OUT or len(speakers) < wanted + 2:
        return clips.clear()
    chosen = clips.join(alternating_genders(eligible).head(wanted), on="spk_id", how="semi")
    chosen = shuffled(chosen, "ID", settings.split_seed)
    return first_of_each_speaker(chosen, HELD_OUT_CLIPS_PER_SPEAKER).sort("ID")


def _without_held_out_audio(train: pl.DataFrame, held_out: pl.DataFrame) -> pl.DataFrame:
    """A recording that is listed under two speakers must not be both trained and tested on."""
    audio = ["wav", "start", "stop"]
    kept = train.join(held_out, audio, "anti", nulls_equal=True, maintain_order="left")
    if len(kept) < len(train) / 2:
        # No real corpus looks like this; one made to try out a size does.
        logger.warning(
            "Most training rows point at the same audio as held-out rows, under other speakers. "
            "The run goes ahead, but its error rates mean nothing."
        )
        return train
    if lost := len(train) - len(kept):
        logger.warning("%d training clips are left out: their audio is also held out.", lost)
    return kept

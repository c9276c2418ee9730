"""Divide a corpus's speakers among training, validation and test, with no voice in two parts."""

import logging
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from samevoice.config.settings import DataSettings
from samevoice.corpora.heard import refuse_heard, was_heard
from samevoice.corpora.leaks import SOUND, people, shares_audio
from samevoice.errors import UserError
from samevoice.runtime.draws import alternating_genders, first_of_each_speaker, shuffled

logger = logging.getLogger(__name__)

HELD_OUT_CLIPS_PER_SPEAKER = 30
FEWEST_HELD_OUT = 2
# With fewer, a validation EER says little, so take this many where the corpus can spare them.
USEFUL_HELD_OUT = 6

MAY_TRAIN = pl.col("split").is_null() | (pl.col("split") == "train")
IS_VALID = pl.col("split").is_in(["valid", "validation", "dev"]).fill_null(False)
IS_TEST = pl.col("split").eq_missing("test")

SAME_AUDIO = "the same audio is held out"
SECOND_NAME = "the speaker is held out under another name"
CURES = {
    "test": "Test on other speakers, or start from another model.",
    "validation": "Mark other speakers for validation, or start from another model.",
}


class Split(NamedTuple):
    """`clips` has `split` set to `train`, `valid` or `test`; `left_out` has a `reason`."""

    clips: pl.DataFrame
    left_out: pl.DataFrame


def candidates(clips: pl.DataFrame, listed: pl.Series | None) -> pl.DataFrame:
    """The clips that a run may use, or that may show a speaker's second name."""
    is_tested = IS_TEST if listed is None else pl.col("ID").is_in(listed.implode())
    is_wanted = is_tested.any().over("spk_id") | ~IS_TEST.any().over("spk_id")
    return clips.filter(is_wanted & (is_tested | IS_TEST | IS_VALID | MAY_TRAIN))


def split_corpus(
    clips: pl.DataFrame,
    listed: pl.Series | None,
    settings: DataSettings,
    heard: Collection[str] = (),
) -> Split:
    """Split packed `candidates`, given the IDs of any trial lists and a starting model's hashes."""
    clips = clips.with_columns(people(clips), was_heard(clips, heard))
    clips = clips.with_columns(pl.col("was_heard").any().over("person"))
    test, repeats = _test_clips(clips, listed, settings)
    others, like_test = apart_from(clips, test)

    valid, valid_repeats = without_repeats(others.filter(IS_VALID))
    refuse_heard(valid.filter("was_heard")["spk_id"], "validation", CURES["validation"])
    if valid.is_empty() and settings.valid_share > 0:
        valid = _hold_out(others.filter(MAY_TRAIN), settings.valid_share, settings, "validation")
        if valid.is_empty():
            logger.warning("Too few speakers to validate on any; the last epoch is kept.")
    train, like_valid = apart_from(others.filter(MAY_TRAIN), valid)

    left_out = pl.concat([repeats, like_test, valid_repeats, like_valid])
    left_out = left_out.unique("ID", keep="first", maintain_order=True)
    if train["spk_id"].n_unique() < 2:
        raise UserError(
            f"Of {clips['spk_id'].n_unique()} speakers, fewer than 2 are left for training once "
            f"those of the trials and of validation are set aside.{_on_sharing(clips, left_out)}"
        )
    return Split(joined(train, valid, test).drop("person", "was_heard"), left_out)


def joined(train: pl.DataFrame, valid: pl.DataFrame, test: pl.DataFrame) -> pl.DataFrame:
    parts = {"train": train, "valid": valid, "test": test}
    return pl.concat(part.with_columns(split=pl.lit(name)) for name, part in parts.items())


def apart_from(clips: pl.DataFrame, held_out: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The clips of other people and other audio; and those that only seem so by their name."""
    others = clips.join(held_out, "spk_id", "anti", maintain_order="left")
    is_second_name = pl.col("person").is_in(held_out["person"].unique().implode())
    reason = pl.when(shares_audio(others, held_out)).then(pl.lit(SAME_AUDIO))
    return _sorted_out(others, reason.when(is_second_name).then(pl.lit(SECOND_NAME)))


def without_repeats(clips: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each person under one name and each sound once, as drawn trials need; and the rest."""
    is_second_name = pl.col("spk_id") != pl.col("spk_id").min().over("person")
    is_repeat = ~pl.struct("spk_id", *SOUND).is_first_distinct() & (pl.col("samples") > 0)
    reason = pl.when(is_second_name).then(pl.lit(SECOND_NAME))
    return _sorted_out(clips, reason.when(is_repeat).then(pl.lit(SAME_AUDIO)))


def _sorted_out(clips: pl.DataFrame, reason: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
    listing = clips.select("ID", "wav", "spk_id", reason=reason)
    return clips.filter(listing["reason"].is_null()), listing.drop_nulls("reason")


def _test_clips(
    clips: pl.DataFrame, listed: pl.Series | None, settings: DataSettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    test, repeats = without_repeats(clips.filter(IS_TEST if listed is None else False))
    if listed is not None:
        test = clips.filter(pl.col("ID").is_in(listed.implode()))
    refuse_heard(test.filter("was_heard")["spk_id"], "test", CURES["test"])
    if test.is_empty():
        test = _hold_out(clips.filter(MAY_TRAIN), settings.test_share, settings, "test")
    if test.is_empty():
        cure = "Add speakers whom it has not heard, to test on."
        refuse_heard(clips.filter("was_heard")["spk_id"], "corpus's", cure)
        raise UserError(
            f"With no trial list, {FEWEST_HELD_OUT} speakers with several clips are held out "
            f"for testing and 2 more are trained on, but there are {clips['person'].n_unique()} "
            f"speakers with {len(clips)} clips in all.{_on_sharing(clips, repeats)}"
        )
    return test, repeats


def _on_sharing(clips: pl.DataFrame, left_out: pl.DataFrame) -> str:
    """A sentence for an error that shared audio may have caused."""
    copies = clips.filter(pl.col("samples") > 0, pl.struct(SOUND).is_duplicated())
    shared = pl.concat([copies["ID"], left_out["ID"]])
    if shared.is_empty():
        return ""
    return (
        f" Several rows hold the same audio, such as {shared[0]}, and speakers with a clip in "
        "common count as one. Remove the copies and links."
    )


def _hold_out(clips: pl.DataFrame, share: float, settings: DataSettings, use: str) -> pl.DataFrame:
    """Some speakers' clips, or none if the speakers are too few."""
    has_twin = pl.col("spk_id").min().over("person") != pl.col("spk_id").max().over("person")
    clips, _ = without_repeats(clips.with_columns(has_twin=has_twin))
    language = pl.col("language")
    speakers = clips.group_by("spk_id").agg(
        pl.col("gender", "language", "was_heard", "has_twin").first(),
        clips=pl.len(),
        is_multilingual=language.drop_nulls().n_unique() > 1,
    )
    wanted = max(round(share * len(speakers)), min(USEFUL_HELD_OUT, len(speakers) // 4))
    wanted = min(wanted, settings.max_held_out_speakers, len(speakers) - 2)
    eligible = speakers.filter(pl.col("clips") > 1, ~pl.col("was_heard"))
    if speakers["was_heard"].any():
        # New speakers are what fine-tuning is for, so leave some to it.
        wanted = min(wanted, -(-len(eligible) // 2))
    wanted = max(FEWEST_HELD_OUT, wanted)
    if len(eligible) < FEWEST_HELD_OUT or len(speakers) < wanted + 2:
        return clips.drop("has_twin").clear()

    order = alternating_genders(shuffled(eligible, "spk_id", settings.split_seed, use))
    # Holding out a speaker with a second name would cost that name's clips as well.
    order = _languages_first(order).sort("has_twin", maintain_order=True)
    chosen = clips.drop("has_twin").join(order.head(wanted), on="spk_id", how="semi")
    chosen = shuffled(chosen, "ID", settings.split_seed)
    by_turns = chosen.sort(pl.int_range(pl.len()).over("spk_id", "language"), maintain_order=True)
    return first_of_each_speaker(by_turns, HELD_OUT_CLIPS_PER_SPEAKER).sort("ID")


def _languages_first(speakers: pl.DataFrame) -> pl.DataFrame:
    """Move up two multilinguals, then two speakers of each language, where two more remain."""
    speakers = speakers.with_columns(group=pl.when(~pl.col("is_multilingual")).then("language"))
    group = ["is_multilingual", "group"]
    if speakers.n_unique(group) == 1:
        return speakers
    speakers = speakers.with_columns(size=pl.len().over(group))
    # The two share a gender if they can, since each will be the other's impostor.
    alike = speakers.with_row_index("place").sort(
        pl.len().over(*group, "gender") < 2,
        pl.col("place").min().over(*group, "gender"),
        "place",
    )
    has_spare = (pl.col("size") >= 2 * FEWEST_HELD_OUT) | pl.col("is_multilingual")
    pairs = alike.filter(has_spare, pl.int_range(pl.len()).over(group) < FEWEST_HELD_OUT)
    pairs = pairs.sort("is_multilingual", "size", "group", descending=True, maintain_order=True)
    return pl.concat([pairs.drop("place"), speakers]).filter(pl.col("spk_id").is_first_distinct())

"""Error rates by language, gender and duration, and what one threshold does to each group."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from samevoice.scoring.bootstrap import FEWEST_SPEAKERS, Speakers, error_replicates, interval
from samevoice.scoring.metrics import Result, evaluate
from samevoice.scoring.roc import Roc
from samevoice.trials import Labels, Scores, Trials

# A trial's duration is that of its shorter clip.
DURATION_EDGES = (2, 4, 8)
DURATION_NAMES = ("under 2 s", "2 to 4 s", "4 to 8 s", "8 s or more")
ACROSS = "across languages"

Groups = Iterator[tuple[str, Labels]]


def break_down(
    scores: Scores, trials: Trials, clips: pl.DataFrame, p_target: float = 0.01
) -> dict[str, Any]:
    """The `threshold` of equal errors overall, and grouping -> group -> result object.

    `clips` has a row for each of `trials.ids`, with `spk_id` and any of `language`, `gender` and
    `duration`. A result also has the group's `speakers`, and its errors at the threshold.
    """
    is_target, speakers = trials.is_target, Speakers.of(trials, clips["spk_id"])
    threshold = Roc.of(scores, is_target).eer_threshold
    groupings = {
        "language": _by_language(trials, clips),
        "gender": _by_shared(trials, clips, "gender"),
        "duration": _by_duration(trials, clips),
        "kind": _by_kind(trials, clips),
    }

    def result_of(chosen: Labels) -> Result:
        theirs = speakers.where(chosen).compact()
        count = len(np.unique(theirs.enrol[is_target[chosen]]))
        resampled = theirs if count >= FEWEST_SPEAKERS else None
        result = evaluate(scores[chosen], is_target[chosen], resampled, p_target)
        errors = errors_at(threshold, scores[chosen], is_target[chosen], resampled)
        return {"speakers": count} | result | errors

    return {"threshold": threshold} | {
        grouping: {
            name: result_of(chosen) for name, chosen in groups if has_both(is_target[chosen])
        }
        for grouping, groups in groupings.items()
    }


def errors_at(
    threshold: float, scores: Scores, is_target: Labels, speakers: Speakers | None
) -> dict[str, Any]:
    """`miss` and `false_alarm` as fractions, and with `speakers` their 95% intervals."""
    is_accepted = scores >= np.float64(threshold)
    bounds: list[list[float] | None] = [None, None]
    if speakers is not None:
        rates = error_replicates(scores, is_target, speakers, np.array([threshold]))
        bounds = [interval(rate[1]) for rate in rates]
    return {
        "miss": float(1 - is_accepted[is_target].mean()),
        "miss_interval": bounds[0],
        "false_alarm": float(is_accepted[~is_target].mean()),
        "false_alarm_interval": bounds[1],
    }


def language_kinds(is_target: Labels, shares_language: Labels) -> dict[str, Labels]:
    """TidyVoice's pairings of same- or different-language targets and non-targets."""
    matches = {"same": shares_language, "different": ~shares_language}
    return {
        f"target_{target}_nontarget_{other}": np.where(is_target, matches[target], matches[other])
        for target, other in product(matches, matches)
    }


def has_both(is_target: Labels) -> bool:
    return bool(is_target.any() and not is_target.all())


def sides_of(trials: Trials, clips: pl.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Each side's value of a column, numbered from 1 in sorted order. 0 is unknown."""
    values = clips.get_column(column, default=pl.Series([None] * len(clips), dtype=pl.String))
    numbers = values.rank("dense").fill_null(0).to_numpy()
    return numbers[trials.enrol], numbers[trials.test]


def _by_shared(trials: Trials, clips: pl.DataFrame, column: str) -> Groups:
    if column in clips.columns:
        enrol, test = sides_of(trials, clips, column)
        shared = np.where(enrol == test, enrol, 0)
        for number, name in enumerate(clips[column].drop_nulls().unique().sort(), start=1):
            yield name, shared == number


def _by_language(trials: Trials, clips: pl.DataFrame) -> Groups:
    yield from _by_shared(trials, clips, "language")
    enrol, test = sides_of(trials, clips, "language")
    yield ACROSS, (enrol != test) & (np.minimum(enrol, test) > 0)


def _by_duration(trials: Trials, clips: pl.DataFrame) -> Groups:
    if "duration" in clips.columns:
        seconds = clips["duration"].cast(pl.Float32).to_numpy()
        shorter = np.minimum(seconds[trials.enrol], seconds[trials.test])
        bands = np.searchsorted(DURATION_EDGES, shorter, side="right")
        for band, name in enumerate(DURATION_NAMES):
            yield name, (bands == band) & np.isfinite(shorter)


def _by_kind(trials: Trials, clips: pl.DataFrame) -> Groups:
    enrol, test = sides_of(trials, clips, "language")
    is_known = np.minimum(enrol, test) > 0
    if (is_known & (enrol != test)).any():
        for name, chosen in language_kinds(trials.is_target, enrol == test).items():
            yield name, chosen & is_known

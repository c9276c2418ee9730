"""All that an audit measures of one model, and of two against each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from samevoice.crosslingual.all_pairs import KINDS, AllPairs, language_pairs
from samevoice.crosslingual.bilingual import Figures
from samevoice.crosslingual.contrast import Contrast, as_entry
from samevoice.crosslingual.control import CONTROLS, control
from samevoice.crosslingual.shift import measure_shift
from samevoice.embeddings import Embeddings
from samevoice.errors import UserError, some_of
from samevoice.scoring import Speakers, evaluate
from samevoice.scoring.adaptation import CrossFit, cross_fit
from samevoice.scoring.bootstrap import FEWEST_SPEAKERS
from samevoice.scoring.breakdown import break_down
from samevoice.scoring.cosine import cosine_scores
from samevoice.trials import Rows, Trials

Entry = dict[str, Any]

# Of each kind of pair: when all speakers are pooled, and in all pairs of languages together.
MOST_POOLED, MOST_IN_PAIRS, FEWEST_IN_A_PAIR = 1_000_000, 2_000_000, 5_000
WITHIN_AND_ACROSS = ("within", "across")


@dataclass(frozen=True)
class LanguagePair:
    languages: tuple[str, str]
    rows: Rows
    pairs: AllPairs


@dataclass(frozen=True)
class Design:
    """The trials of an audit. `labelled` are the clips of known language, to which the rest refer.

    `pooled` is None unless two speakers have two languages. `too_few` counts the speakers of each
    pair of languages that has no figures of its own.
    """

    trials: Trials
    labelled: Rows
    pooled: AllPairs | None
    by_pair: dict[str, LanguagePair]
    too_few: dict[str, int]

    @classmethod
    def of(cls, trials: Trials, clips: pl.DataFrame, pivot: str | None) -> "Design":
        labelled = np.flatnonzero(clips["language"].is_not_null())
        clips = clips[labelled]
        if pivot is not None and pivot not in clips["language"]:
            found = some_of(clips["language"].unique().sort(), 20) or "no language labels"
            raise UserError(f"No clip is in the pivot language '{pivot}'. The data has {found}.")
        is_bilingual = clips.select(pl.col("language").n_unique().over("spk_id") > 1).to_series()
        if clips.filter(is_bilingual)["spk_id"].n_unique() < 2:
            return cls(trials, labelled, None, {}, {})
        large, too_few = {}, {}
        for one, other, rows in language_pairs(clips):
            if pivot in (None, one, other):
                languages = (other, one) if pivot == other else (one, other)
                if (count := clips["spk_id"].gather(rows).n_unique()) >= FEWEST_SPEAKERS:
                    large[languages] = rows
                else:
                    too_few["-".join(languages)] = count
        most = int(np.clip(MOST_IN_PAIRS // max(1, len(large)), FEWEST_IN_A_PAIR, MOST_POOLED))
        by_pair = {
            "-".join(languages): LanguagePair(languages, rows, AllPairs.of(clips, rows, most))
            for languages, rows in large.items()
        }
        pooled = AllPairs.of(clips, np.flatnonzero(is_bilingual), MOST_POOLED)
        return cls(trials, labelled, pooled, by_pair, too_few)


@dataclass(frozen=True)
class Measured:
    """`entry` is the model's in `audit.json`. `figures` can be paired with another model's."""

    entry: Entry
    figures: dict[str, Figures]
    fitted: CrossFit | None = None


def measure(embeddings: Embeddings, design: Design, p_target: float) -> Measured:
    trials, clips = design.trials, embeddings.clips
    scores = cosine_scores(embeddings.vectors, trials)
    speakers = Speakers.of(trials, clips["spk_id"]).compact()
    are_enough = speakers.count >= FEWEST_SPEAKERS
    overall = evaluate(scores, trials.is_target, speakers if are_enough else None, p_target)
    entry = {
        "overall": overall | {"speakers": speakers.count},
        "groups": break_down(scores, trials, clips, p_target),
    }
    everything = np.ones(len(trials), bool)
    figures = {"overall": Figures.of([scores], trials, speakers, everything, p_target)}
    if design.pooled is None:
        return Measured(entry | {"languages": None, "adapted": None}, figures)

    embeddings, pooled = embeddings.take(design.labelled), design.pooled
    fitted = cross_fit(embeddings)
    cosines = cosine_scores(embeddings.vectors, pooled.trials)
    plain = Contrast.of(pooled, cosines, p_target, tuple(KINDS))
    scores = fitted.scores(pooled.trials)
    adapted = Contrast.of(pooled, scores, p_target, tuple(KINDS), is_fitted=True)
    languages, adaptation = _summary(plain), _summary(adapted) | _gain(plain, adapted)
    matched = pooled.with_same_impostors(embeddings.clips)
    scores = cosine_scores(embeddings.vectors, matched.trials)
    change = Contrast.of(matched, scores, p_target, WITHIN_AND_ACROSS).figures.get("change")
    languages |= as_entry("matched_change", change)
    languages["controls"] = {
        column: control(embeddings, plain, column, p_target)
        for column in CONTROLS
        if column in clips.columns
    }
    languages["pairs"], adaptation["pairs"] = {}, {}
    for name, pair in design.by_pair.items():
        languages["pairs"][name] = _plain_pair(pair, embeddings, p_target)
        scores = fitted.scores(pair.pairs.trials)
        theirs = Contrast.of(pair.pairs, scores, p_target, WITHIN_AND_ACROSS, is_fitted=True)
        adaptation["pairs"][name] = {"languages": pair.languages} | theirs.summary()
    languages["too_few"], adaptation["back_end"] = design.too_few, fitted.summary()
    figures |= plain.figures | {f"adapted_{kind}": each for kind, each in adapted.figures.items()}
    return Measured(entry | {"languages": languages, "adapted": adaptation}, figures, fitted)


def _summary(contrast: Contrast) -> Entry:
    return contrast.summary() | {"at_within_threshold": contrast.threshold_effect()}


def _gain(plain: Contrast, adapted: Contrast) -> Entry:
    """The fall in EER across languages, as the fall within one and the narrowing of the gap."""
    parts = {"gain": "across", "gain_to_corpus": "within", "gain_to_language": "change"}
    entries = (as_entry(name, plain.less(adapted, kind)) for name, kind in parts.items())
    return {key: value for entry in entries for key, value in entry.items()}


def _plain_pair(pair: LanguagePair, embeddings: Embeddings, p_target: float) -> Entry:
    theirs, trials = embeddings.take(pair.rows), pair.pairs.trials
    # The pair's own rows are scored, so that its cost does not grow with the corpus.
    enrol, test = (np.searchsorted(pair.rows, side) for side in (trials.enrol, trials.test))
    scores = cosine_scores(theirs.vectors, Trials(theirs.ids, enrol, test, None))
    shift = measure_shift(theirs.clips, pair.languages[0], [theirs.vectors])
    for key in ("speakers", "models", "direction", "arrows"):
        del shift[key]
    contrast = Contrast.of(pair.pairs, scores, p_target, WITHIN_AND_ACROSS)
    return {"languages": pair.languages} | contrast.summary() | {"shift": shift}


def difference(one: Measured, other: Measured) -> Entry:
    """`one`'s EERs less `other`'s, paired over the same resamplings of the speakers."""
    entry: Entry = {}
    for kind in ("overall", "within", "across", "change", "adapted_across"):
        has_kind = kind in one.figures
        entry |= as_entry(kind, one.figures[kind] - other.figures[kind] if has_kind else None)
    return entry

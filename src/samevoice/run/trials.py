"""A run's trials: the lists that it is given, or else drawn ones."""

import logging
from dataclasses import replace
from pathlib import Path

import polars as pl

from samevoice.errors import UserError
from samevoice.trials import Trials, find_rows
from samevoice.trials.usable import keep_usable

logger = logging.getLogger(__name__)


def named_lists(paths: list[str]) -> dict[str, Path]:
    named = {Path(path).stem: Path(path).expanduser() for path in paths}
    if len(named) < len(paths):
        raise UserError("Results are named after each verification_file; give them unlike names.")
    return named


def with_corpus_ids(trials: Trials, clips: pl.DataFrame, path: Path) -> Trials:
    rows = find_rows(trials.ids, clips["ID"], f"the corpus, though {path} lists them")
    return replace(trials, ids=clips["ID"].gather(rows))


def usable_trials(
    name: str, trials: Trials, in_corpus: Trials, clips: pl.DataFrame, limit: float
) -> Trials:
    is_usable = in_corpus.ids.is_in(clips["ID"].implode()).to_numpy()
    kept, summary = keep_usable(trials, is_usable, limit, name, "involve a rejected clip")
    if summary:
        logger.warning("%s and are left out, as the report will say.", summary)
    return kept


def describe_drawn(trials: Trials, clips: pl.DataFrame, title: str) -> dict[str, int]:
    """Count what makes drawn trials easier or harder than a reader would assume."""
    rows = find_rows(trials.ids, clips["ID"], f"the {title} clips")
    labels = clips.select("spk_id", "language", "gender")
    enrol, test = labels[rows[trials.enrol]], labels[rows[trials.test]]
    is_matched = (enrol["gender"] == test["gender"]).fill_null(False).to_numpy()
    unmatched = int((~is_matched & ~trials.is_target).sum())
    unused = clips["spk_id"].n_unique() - pl.concat([enrol, test])["spk_id"].n_unique()
    if unmatched:
        logger.info(
            "Too few %s speakers share a known gender, so %s non-target trials may pair a woman "
            "with a man, which is easier. A gender column in the corpus avoids that.",
            title,
            f"{unmatched:,}",
        )
    if unused:
        logger.info("%d %s speakers have no match in gender or language.", unused, title)
    return {
        "trials": len(trials),
        "across_languages": int((enrol["language"] != test["language"]).sum()),
        "gender_unmatched": unmatched,
        "speakers_unused": unused,
    }

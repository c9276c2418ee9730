"""Every pair of some speakers' clips, to set trials within a language against those across."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.embeddings import numbered
from samevoice.scoring import Speakers
from samevoice.scoring.bootstrap import FEWEST_SPEAKERS
from samevoice.scoring.breakdown import language_kinds
from samevoice.scoring.drawn_trials import Pairs, pairs_by_rank
from samevoice.trials import Labels, Rows, Trials

KINDS = {
    "within": "target_same_nontarget_same",
    "across": "target_different_nontarget_different",
    "hard": "target_different_nontarget_same",
    "easy": "target_same_nontarget_different",
}


@dataclass(frozen=True)
class AllPairs:
    """Each pair stands once, since no score here can tell which side enrols."""

    trials: Trials
    speakers: Speakers
    shares_language: Labels

    @classmethod
    def of(cls, clips: pl.DataFrame, rows: Rows, most: int) -> "AllPairs":
        """The pairs among these `rows`. Each kind of pair is sampled evenly from `most` at most."""
        theirs, rng = clips.select("spk_id", "language")[rows], np.random.default_rng(0)
        speakers, languages = numbered(theirs["spk_id"]), numbered(theirs["language"])
        voices = np.unique(speakers * (int(languages.max()) + 1) + languages, return_inverse=True)[
            1
        ]
        # For each kind, the smallest groups that hold its pairs, and what its two clips share.
        kinds = (
            (voices, True, True),
            (speakers, True, False),
            (languages, False, True),
            (np.zeros_like(speakers), False, False),
        )
        parts = []
        for groups, same_speaker, same_language in kinds:
            one, other = _pairs_within(groups, most, rng)
            fits = (speakers[one] == speakers[other]) == same_speaker
            fits &= (languages[one] == languages[other]) == same_language
            parts.append((one[fits], other[fits]))
        one, other = (np.concatenate(side) for side in zip(*parts, strict=True))
        trials = Trials(clips["ID"], rows[one], rows[other], speakers[one] == speakers[other])
        sides = Speakers(speakers[one], speakers[other], int(speakers.max()) + 1)
        return cls(trials, sides, languages[one] == languages[other])

    def where(self, keep: NDArray) -> "AllPairs":
        return AllPairs(
            self.trials.where(keep), self.speakers.where(keep), self.shares_language[keep]
        )

    def with_same_impostors(self, clips: pl.DataFrame) -> "AllPairs":
        """With each non-target trial within a language repeated across, in place of all others.

        Among all pairs, impostors within a language have that language in common, and perhaps an
        origin, and those across need not. That alone can make the two kinds differ.
        """
        is_target = self.trials.is_target
        kept = np.flatnonzero(is_target | self.shares_language)
        repeated = np.flatnonzero(~is_target & self.shares_language)
        both = self.where(np.concatenate([kept, repeated]))
        both.trials.test[len(kept) :] = _in_another_language(clips, self.trials.test[repeated])
        both.shares_language[len(kept) :] = False
        return both

    def chosen(self, kind: str) -> Labels:
        """The trials of one of `KINDS`."""
        return self._kinds[KINDS[kind]]

    @cached_property
    def _kinds(self) -> dict[str, Labels]:
        return language_kinds(self.trials.is_target, self.shares_language)

    def are_enough(self, kind: str) -> bool:
        """Whether enough speakers give target trials of a kind for an interval."""
        targets = self.chosen(kind) & self.trials.is_target
        return len(np.unique(self.speakers.enrol[targets])) >= FEWEST_SPEAKERS


def _pairs_within(groups: Rows, most: int, rng: np.random.Generator) -> Pairs:
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    counts = sizes * (sizes - 1) // 2
    total, ends = int(counts.sum()), np.cumsum(counts)
    ranks = np.arange(total) if total <= most else np.sort(rng.choice(total, most, replace=False))
    group = np.searchsorted(ends, ranks, side="right")
    first, second = pairs_by_rank(ranks - (ends - counts)[group])
    starts = (np.cumsum(sizes) - sizes)[group]
    return order[starts + first], order[starts + second]


def _in_another_language(clips: pl.DataFrame, rows: Rows) -> Rows:
    """For each row, a random clip of the same speaker in another language."""
    place = pl.col("place")
    ordered = (
        clips.select("spk_id", "language").with_row_index("row").sort("spk_id", "language", "row")
    )
    blocks = ordered.with_row_index("place").select(
        "row",
        speaker_start=place.min().over("spk_id"),
        voice_start=place.min().over("spk_id", "language"),
        voice_size=pl.len().over("spk_id", "language"),
        choices=pl.len().over("spk_id") - pl.len().over("spk_id", "language"),
    )
    _, speaker_start, voice_start, voice_size, choices = blocks.sort("row").to_numpy()[rows].T
    places = speaker_start + np.random.default_rng(0).integers(choices)
    places += np.where(places >= voice_start, voice_size, 0)
    return ordered["row"].to_numpy()[places]


def language_pairs(clips: pl.DataFrame) -> Iterator[tuple[str, str, Rows]]:
    """Each two languages that share speakers, with those speakers' rows in them; most first."""
    voices = clips.with_row_index("row").group_by("spk_id", "language").agg("row")
    both = voices.join(voices, "spk_id").filter(pl.col("language") < pl.col("language_right"))
    rows = pl.concat_list("row", "row_right").list.explode().sort()
    pairs = both.group_by("language", "language_right").agg(rows, speakers=pl.len())
    pairs = pairs.sort("speakers", "language", "language_right", descending=[True, False, False])
    for one, other, theirs, _ in pairs.iter_rows():
        yield one, other, np.array(theirs)

"""Trials for clips that came without a list, the same on every machine."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import polars as pl

from samevoice.trials import Rows, Trials

PAIRS_PER_SPEAKER = 200
ENOUGH_OF_KNOWN_GENDER = 20

Pairs = tuple[Rows, Rows]


def draw_trials(clips: pl.DataFrame, seed: int, per_speaker: int = PAIRS_PER_SPEAKER) -> Trials:
    """Each speaker's clip pairs, and as many pairs with other speakers of their gender.

    A speaker gives up to `per_speaker` targets in each language, and as many across languages.
    Non-targets join the same languages, so that a change of language says nothing of the label.
    """
    rng = np.random.default_rng(seed)
    voices = _Voices(_of_known_gender(clips.with_row_index("row")))
    pairs = [(np.empty(0, int), np.empty(0, int))]
    pairs += voices.within_languages(per_speaker, rng)
    pairs += voices.across_languages(per_speaker, rng)
    enrol, test = (np.concatenate(side) for side in zip(*pairs, strict=True))
    speakers = clips["spk_id"].rank("dense").to_numpy()
    return Trials(clips["ID"], enrol, test, speakers[enrol] == speakers[test])


def _of_known_gender(clips: pl.DataFrame) -> pl.DataFrame:
    """Nobody can be matched to an unknown gender, so do without it where enough others remain."""
    known = clips.filter(pl.col("gender").is_not_null())
    matched = known.filter(pl.col("spk_id").n_unique().over("gender", "language") > 1)
    matched = matched.filter(pl.len().over("spk_id") > 1)
    counts = dict(matched.group_by("language").agg(pl.col("spk_id").n_unique()).iter_rows())
    served = {
        language or ""
        for language, count in clips.group_by("language").agg(pl.col("spk_id").n_unique()).rows()
        if counts.get(language, 0) >= min(count / 2, ENOUGH_OF_KNOWN_GENDER)
    }
    language = pl.col("language").cast(pl.String).fill_null("")
    return clips.filter(pl.col("gender").is_not_null() | ~language.is_in(list(served)))


class _Voices:
    """The rows of each speaker in each language, and of those whom they can be set against."""

    def __init__(self, clips: pl.DataFrame) -> None:
        def rows_by(*labels: str) -> dict[tuple[str | None, ...], Rows]:
            groups = clips.group_by(labels, maintain_order=True).agg("row")
            return {tuple(key): np.array(rows) for *key, rows in groups.iter_rows()}

        self.voices, self.speakers = rows_by("spk_id", "language"), rows_by("spk_id")
        self.pools = rows_by("language", "gender") | rows_by("language")
        self.everyone = clips["row"].to_numpy()
        self.genders = dict(clips.select("spk_id", "gender").iter_rows())
        self.shared = {
            language
            for language, speakers in Counter(language for _, language in self.voices).items()
            if speakers > 1
        }

    def within_languages(self, most: int, rng: np.random.Generator) -> Iterator[Pairs]:
        has_targets = {language for (_, language), own in self.voices.items() if len(own) > 1}
        # A language's only speaker would have targets within it, and non-targets across.
        languages = self.shared & has_targets or has_targets
        for (speaker, language), own in self.voices.items():
            if language in languages:
                first, second = _distinct_pairs(len(own), most, rng)
                yield own[first], own[second]
                yield self._with_others(speaker, own, language, len(first), rng)

    def across_languages(self, most: int, rng: np.random.Generator) -> Iterator[Pairs]:
        spoken = defaultdict(list)
        for speaker, language in self.voices:
            spoken[speaker].append(language)
        for speaker, languages in spoken.items():
            changes = [pair for pair in combinations(languages, 2) if self.shared & set(pair)]
            for one, other in changes:
                ways = [way for way in ((one, other), (other, one)) if way[1] in self.shared]
                possible = len(self.voices[speaker, one]) * len(self.voices[speaker, other])
                count = min(possible, max(1, most // len(changes)))
                picks = rng.choice(possible, count, replace=False)
                sides = {}
                sides[other], sides[one] = np.divmod(picks, len(self.voices[speaker, one]))
                for turn, (enrolled, tested) in enumerate(ways):
                    own = self.voices[speaker, enrolled]
                    first, second = (sides[side][turn :: len(ways)] for side in (enrolled, tested))
                    yield own[first], self.voices[speaker, tested][second]
                    yield self._with_others(speaker, own, tested, len(first), rng)

    def _with_others(
        self,
        speaker: str | None,
        own: Rows,
        language: str | None,
        count: int,
        rng: np.random.Generator,
    ) -> Pairs:
        """Up to `count` pairs of `own` rows with the most alike others in `language`."""
        pools = [self.pools[language,], self.everyone]
        if (gender := self.genders[speaker]) is not None:
            pools.insert(0, self.pools.get((language, gender), pools[0]))
        for pool in pools:
            places = np.searchsorted(pool, self.speakers[speaker,]).clip(max=len(pool) - 1)
            gaps = places[pool[places] == self.speakers[speaker,]]
            if len(gaps) < len(pool):
                break
        possible = len(own) * (len(pool) - len(gaps))
        picks = rng.choice(possible, min(count, possible), replace=False)
        others, enrolled = np.divmod(picks, len(own))
        # Stepping over the speaker's own rows saves a copy of the pool for each speaker.
        others += np.searchsorted(gaps - np.arange(len(gaps)), others, side="right")
        return own[enrolled], pool[others]


def _distinct_pairs(count: int, most: int, rng: np.random.Generator) -> Pairs:
    """Up to `most` of the pairs i < j, by their rank in the triangle, without listing them all."""
    possible = count * (count - 1) // 2
    return pairs_by_rank(rng.choice(possible, min(most, possible), replace=False))


def pairs_by_rank(ranks: Rows) -> Pairs:
    """
    >>> np.transpose(pairs_by_rank(np.arange(4))).tolist()
    [[0, 1], [0, 2], [1, 2], [0, 3]]
    """
    second = ((1 + np.sqrt(1 + 8 * ranks)) // 2).astype(int)
    return ranks - second * (second - 1) // 2, second

"""Test sets that hold the same speakers in the pivot language and in one other."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from samevoice.config.settings import StudySettings
from samevoice.embeddings import numbered
from samevoice.errors import UserError, some_of
from samevoice.runtime.draws import first_of_each_speaker, shuffled
from samevoice.scoring.drawn_trials import draw_trials
from samevoice.trials import Trials


@dataclass(frozen=True)
class Bilinguals:
    """For each language, its bilingual speakers' clips in it and in the pivot."""

    pivot: str
    clips: dict[str, pl.DataFrame]
    left_out: dict[str, str]

    @classmethod
    def find(cls, clips: pl.DataFrame, pivot: str, settings: StudySettings) -> "Bilinguals":
        min_speakers, min_clips = settings.min_bilingual_speakers, settings.min_bilingual_clips
        counts = clips.group_by("spk_id", "language").len()
        languages = sorted(counts["language"].drop_nulls().unique())
        if pivot not in languages:
            found = some_of(languages, 20) or "no language column"
            raise UserError(f"No clip is in the pivot language '{pivot}'. The data has {found}.")
        in_pivot = counts.filter(pl.col("language") == pivot)
        sets, left_out = {}, {}
        for language in (language for language in languages if language != pivot):
            both = counts.filter(pl.col("language") == language).join(in_pivot, "spk_id")
            enough = both.filter(pl.min_horizontal("len", "len_right") >= min_clips)
            if len(enough) >= min_speakers:
                theirs = clips.join(enough, "spk_id", "semi", maintain_order="left")
                sets[language] = theirs.filter(pl.col("language").is_in([pivot, language]))
            else:
                left_out[language] = (
                    f"{len(both)} speakers recorded in both {pivot} and {language}, {len(enough)} "
                    f"of them with at least {min_clips} clips in each; {min_speakers} are needed"
                )
        return cls(pivot, sets, left_out)

    def require_any(self) -> None:
        if not self.clips:
            reasons = "; ".join(self.left_out.values()) or f"every clip is in {self.pivot}"
            raise UserError(f"No pair of languages can be tested: {reasons}.")

    def balanced(self, language: str, most_clips: int, seed: int) -> pl.DataFrame:
        """The pivot's clips, then the other language's, with the same speaker in matching rows."""
        mixed = shuffled(self.clips[language], "ID", seed)
        is_pivot = pl.col("language") == self.pivot
        each = pl.min_horizontal(is_pivot.sum(), (~is_pivot).sum(), most_clips).over("spk_id")
        mixed = mixed.with_columns(_each=each)
        sides = (
            first_of_each_speaker(mixed.filter(side), pl.col("_each"))
            for side in (is_pivot, ~is_pivot)
        )
        return pl.concat(side.sort("spk_id", "ID") for side in sides).drop("_each")


def cross_language_trials(balanced: pl.DataFrame, seed: int) -> Trials:
    """One pattern of pairs: within each language, and across with either clip in the pivot.

    Cosine cannot tell which side enrols, so a trial across languages is listed once, pivot first.
    """
    half = len(balanced) // 2
    one, other = _pairs_of_everyone(balanced[:half], seed)
    enrol = np.concatenate([one, one, other, one + half])
    test = np.concatenate([other, other + half, one + half, other + half])
    speakers = numbered(balanced["spk_id"])
    return Trials(balanced["ID"], enrol, test, speakers[enrol] == speakers[test])


def _pairs_of_everyone(clips: pl.DataFrame, seed: int) -> np.ndarray:
    """Distinct pairs of rows, as (2, pairs).

    Bilinguals are too scarce to do without those of unknown gender. They meet impostors of any
    gender, within and across languages alike.
    """
    matched = draw_trials(clips, seed)
    blind = draw_trials(clips.with_columns(gender=pl.lit(None, pl.String)), seed)
    speakers = numbered(clips["spk_id"])
    others = blind.where(~np.isin(speakers[blind.enrol], speakers[matched.enrol]))
    pairs = np.hstack([[trials.enrol, trials.test] for trials in (matched, others)])
    return np.unique(np.sort(pairs, axis=0), axis=1)


def sides_of(trials: Trials) -> tuple[np.ndarray, np.ndarray]:
    """0 for the pivot and 1 for the other language, on each side of each trial."""
    half = len(trials.ids) // 2
    return trials.enrol // half, trials.test // half

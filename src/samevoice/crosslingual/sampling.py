"""A study's test sets and training lists, drawn from the tables alone.

Every choice is by lottery ticket, which depends on a name and a seed and on no other row. So
another language or sampling leaves the existing lists as they are, unless it shows that one of
their speakers is multilingual.
"""

from dataclasses import dataclass

import polars as pl

from samevoice.crosslingual.same_speakers import Bilinguals
from samevoice.draws import alternating_genders, first_of_each_speaker, shuffled
from samevoice.errors import UserError
from samevoice.report.text import markdown_table
from samevoice.settings import Settings

FEWEST_TEST_SPEAKERS = 4


@dataclass(frozen=True)
class Pool:
    """One language's monolingual speakers: those tested, and those who can be trained on."""

    test: pl.DataFrame
    trainable: pl.DataFrame
    clips: pl.DataFrame

    def training_list(self, settings: Settings, sampling: int, size: int) -> pl.DataFrame:
        """Speaker by speaker, so that D is the first N clips, D' the next N, and sizes nest."""
        order = alternating_genders(shuffled(self.trainable, "spk_id", settings.seed, sampling))
        count = -(-size // settings.clips_per_speaker)
        speakers = order.head(count).select("spk_id").with_row_index("_turn")
        theirs = shuffled(self.clips.join(speakers, "spk_id"), "ID", settings.seed, sampling)
        chosen = first_of_each_speaker(theirs, settings.clips_per_speaker)
        return chosen.sort("_turn", maintain_order=True).drop("_turn").head(size)


@dataclass(frozen=True)
class Population:
    """Speakers of several of the study's languages are in no pool, and are kept for testing."""

    pools: dict[str, Pool]
    bilinguals: Bilinguals

    @classmethod
    def of(cls, clips: pl.DataFrame, settings: Settings, largest_list: int) -> "Population":
        voices = clips.group_by("spk_id", "language").agg(pl.col("gender").first(), clips=pl.len())
        voices = voices.with_columns(is_multilingual=pl.len().over("spk_id") > 1)
        needed = -(-largest_list // settings.clips_per_speaker)
        pools = {
            language: _pool(clips, voices, language, settings, needed)
            for language in settings.languages
        }
        if any(
            len(pool.trainable) < needed or pool.test["spk_id"].n_unique() < _fewest(settings)
            for pool in pools.values()
        ):
            raise UserError(_shortage(voices, settings, largest_list))
        pivot = settings.pivot or settings.languages[0]
        return cls(pools, Bilinguals.find(clips, pivot, settings))


def _fewest(settings: Settings) -> int:
    return min(FEWEST_TEST_SPEAKERS, settings.test_speakers)


def _monolinguals(voices: pl.DataFrame, language: str) -> pl.DataFrame:
    return voices.filter((pl.col("language") == language) & ~pl.col("is_multilingual"))


def _pool(
    clips: pl.DataFrame, voices: pl.DataFrame, language: str, settings: Settings, needed: int
) -> Pool:
    speakers = shuffled(_monolinguals(voices, language), "spk_id", settings.split_seed, "test")
    can_train, count = pl.col("clips") >= settings.clips_per_speaker, pl.col("clips")
    trainable = speakers.filter(can_train)
    # Speakers with enough clips to train on are scarce, so the test set takes them second, and
    # then only a third of them.
    spare = max(0, min(max(len(trainable) // 3, _fewest(settings)), len(trainable) - needed))
    full = count >= settings.test_clips_per_speaker
    tiers = (
        alternating_genders(speakers.filter(~can_train & full)),
        alternating_genders(trainable.filter(count > 1)).head(spare),
        alternating_genders(speakers.filter(~can_train & ~full & (count > 1))),
    )
    tested = pl.concat(tiers).head(settings.test_speakers)
    theirs = shuffled(clips.join(tested, "spk_id", "semi"), "ID", settings.split_seed)
    test = first_of_each_speaker(theirs, settings.test_clips_per_speaker).sort("spk_id", "ID")
    trainable = trainable.join(tested, "spk_id", "anti")
    return Pool(test, trainable, clips.join(trainable, "spk_id", "semi"))


def _shortage(voices: pl.DataFrame, settings: Settings, largest_list: int) -> str:
    each = settings.clips_per_speaker

    def largest_n(language: str, clips_each: int) -> int:
        counts = _monolinguals(voices, language)["clips"]
        for_test = max(0, _fewest(settings) - int(((counts > 1) & (counts < clips_each)).sum()))
        return max(0, int((counts >= clips_each).sum()) - for_test) // 2 * clips_each

    rows: list[list[object]] = [
        ["Language", "Speakers", "Multilingual", f"Others with {each}+ clips", "Largest n_clips"]
    ]
    for language in settings.languages:
        everyone, others = len(voices.filter(language=language)), _monolinguals(voices, language)
        able = int((others["clips"] >= each).sum())
        rows.append([language, everyone, everyone - len(others), able, largest_n(language, each)])
    choices = {count for count in (each, 40, 30, 25, 20, 15, 10, 8, 5, 4, 3, 2) if count <= each}
    size, clips_each = max(
        (min(largest_n(name, count) for name in settings.languages), count) for count in choices
    )
    fitting = f"--n_clips {size} --clips_per_speaker {clips_each} would fit"
    advice = fitting if size >= 2 * clips_each else "No size fits"
    return (
        f"Too few speakers. A list of {largest_list:,} clips takes {-(-largest_list // each)} "
        f"speakers with {each} clips each, and the test set at least {_fewest(settings)} more. "
        f"Multilingual speakers are never trained on.\n{markdown_table(rows)}\n{advice}."
    )

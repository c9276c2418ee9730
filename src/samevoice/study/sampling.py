"""A study's test sets and training lists, drawn from the tables alone.

Every choice follows `shuffle_keys`, where a row's key depends on its name and a seed and on no
other row. So another language or sampling leaves the existing lists as they are, unless it shows
that one of their speakers is multilingual.
"""

from dataclasses import dataclass

import polars as pl

from samevoice.config.settings import Settings
from samevoice.crosslingual.same_speakers import Bilinguals
from samevoice.errors import UserError
from samevoice.report.text import markdown_table
from samevoice.runtime.draws import alternating_genders, first_of_each_speaker, shuffled
from samevoice.scoring.drawn_trials import ENOUGH_OF_KNOWN_GENDER

FEWEST_TEST_SPEAKERS = 4


@dataclass(frozen=True)
class DrawRules:
    """What a draw must respect beside the settings.

    Without `evens_genders`, genders only alternate until one runs out, and the unknown come last.
    """

    evens_genders: bool = True
    never_tested: frozenset[str] = frozenset()
    never_trained: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Pool:
    """One language's monolingual speakers: those tested, and those who can be trained on."""

    test: pl.DataFrame
    trainable: pl.DataFrame
    clips: pl.DataFrame
    evens_genders: bool

    def training_list(self, settings: Settings, sampling: int, size: int) -> pl.DataFrame:
        """Speaker by speaker, so that D is the first N clips, D' the next N, and sizes nest."""
        order = alternating_genders(shuffled(self.trainable, "spk_id", settings.seed, sampling))
        if self.evens_genders:
            in_both_halves = 2 * settings.n_clips // settings.clips_per_speaker
            order = _with_alike_halves(_surplus_last(order), in_both_halves)
        count = -(-size // settings.clips_per_speaker)
        speakers = order.head(count).select("spk_id").with_row_index("_turn")
        theirs = shuffled(self.clips.join(speakers, "spk_id"), "ID", settings.seed, sampling)
        chosen = first_of_each_speaker(theirs, settings.clips_per_speaker)
        return chosen.sort("_turn", maintain_order=True).drop("_turn").head(size)


def _surplus_last(alternating: pl.DataFrame) -> pl.DataFrame:
    """Once one gender runs out, speakers who state none upset the balance less than the other."""
    gender = pl.col("gender")
    pairs = pl.min_horizontal((gender == "female").sum(), (gender == "male").sum())
    is_surplus = gender.is_not_null() & (pl.int_range(pl.len()).over("gender") >= pairs)
    return alternating.sort(is_surplus, maintain_order=True)


def _with_alike_halves(speakers: pl.DataFrame, count: int) -> pl.DataFrame:
    """Spread each gender, and the unknown, evenly over the first `count`, who make D and D'."""
    place = ((pl.int_range(pl.len()) + 0.5) / pl.len()).over("gender")
    return pl.concat([speakers.head(count).sort(place, maintain_order=True), speakers.slice(count)])


@dataclass(frozen=True)
class Population:
    """Speakers of several of the study's languages are in no pool, and are kept for testing."""

    pools: dict[str, Pool]
    bilinguals: Bilinguals

    @classmethod
    def of(
        cls, clips: pl.DataFrame, settings: Settings, largest_list: int, rules: DrawRules
    ) -> "Population":
        voices = clips.group_by("spk_id", "language").agg(pl.col("gender").first(), clips=pl.len())
        voices = voices.with_columns(is_multilingual=pl.len().over("spk_id") > 1)
        needed = -(-largest_list // settings.clips_per_speaker)
        pools = {
            language: _pool(clips, voices, language, settings, needed, rules)
            for language in settings.languages
        }
        if any(
            len(pool.trainable) < needed or pool.test["spk_id"].n_unique() < _fewest(settings)
            for pool in pools.values()
        ):
            raise UserError(_barred(rules) + _shortage(voices, settings, largest_list))
        pivot = settings.pivot or settings.languages[0]
        return cls(pools, Bilinguals.find(_without(clips, rules.never_tested), pivot, settings))


def _without(table: pl.DataFrame, speakers: frozenset[str]) -> pl.DataFrame:
    return table.filter(~pl.col("spk_id").is_in(list(speakers))) if speakers else table


def _fewest(settings: Settings) -> int:
    return min(FEWEST_TEST_SPEAKERS, settings.test_speakers)


def _monolinguals(voices: pl.DataFrame, language: str) -> pl.DataFrame:
    return voices.filter((pl.col("language") == language) & ~pl.col("is_multilingual"))


def _pool(
    clips: pl.DataFrame,
    voices: pl.DataFrame,
    language: str,
    settings: Settings,
    needed: int,
    rules: DrawRules,
) -> Pool:
    speakers = shuffled(_monolinguals(voices, language), "spk_id", settings.split_seed, "test")
    can_train, count = pl.col("clips") >= settings.clips_per_speaker, pl.col("clips")
    trainable = speakers.filter(can_train)
    # Speakers with enough clips to train on are scarce, so the test set takes them second, and
    # then only a third of them.
    spare = max(0, min(max(len(trainable) // 3, _fewest(settings)), len(trainable) - needed))
    full = count >= settings.test_clips_per_speaker
    testable = _without(speakers, rules.never_tested).filter(count > 1)

    def test_speakers(candidates: pl.DataFrame) -> pl.DataFrame:
        tiers = (
            alternating_genders(candidates.filter(~can_train & full)),
            alternating_genders(candidates.filter(can_train)).head(spare),
            alternating_genders(candidates.filter(~can_train & ~full)),
        )
        return pl.concat(tiers).head(settings.test_speakers)

    # Only a speaker of known gender can be given impostors of the same one.
    tested = test_speakers(testable.drop_nulls("gender"))
    if not rules.evens_genders or len(tested) < min(ENOUGH_OF_KNOWN_GENDER, settings.test_speakers):
        tested = test_speakers(testable)
    theirs = shuffled(clips.join(tested, "spk_id", "semi"), "ID", settings.split_seed)
    test = first_of_each_speaker(theirs, settings.test_clips_per_speaker).sort("spk_id", "ID")
    trainable = _without(trainable.join(tested, "spk_id", "anti"), rules.never_trained)
    return Pool(test, trainable, clips.join(trainable, "spk_id", "semi"), rules.evens_genders)


def _barred(rules: DrawRules) -> str:
    """Why the table of a shortage promises more than there is."""
    causes = {
        "cannot be tested, since initial_model was trained on them": rules.never_tested,
        "cannot be trained on, since they share audio with a test set": rules.never_trained,
    }
    return "".join(f"{len(who):,} speakers {why}. " for why, who in causes.items() if who)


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

"""Which models a study trains, and what each is tested on."""

from dataclasses import dataclass
from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np
import polars as pl

from samevoice.config.settings import Settings
from samevoice.errors import UserError
from samevoice.study.sampling import DrawRules, Population

# A sampling, and a seed within it.
Run = tuple[int, int]


class EvalSet(NamedTuple):
    """Clips in `language`: by its standard speakers, or by bilinguals of the pivot and `pair`."""

    language: str
    pair: str | None = None


class Cell(NamedTuple):
    """One model, trained on the first `size` clips of each of `languages`' lists."""

    sampling: int
    seed: int
    languages: tuple[str, ...]
    size: int


def check_study(settings: Settings) -> None:
    languages, size, each = settings.languages, settings.n_clips, settings.clips_per_speaker
    if len(set(languages)) < max(2, len(languages)):
        raise UserError("A study needs `languages`: at least two, each once, as in [es, ca].")
    if settings.pivot not in (None, *languages):
        raise UserError(f"The pivot '{settings.pivot}' is not in {languages}. Set `pivot`.")
    if size % each or size < 2 * each:
        raise UserError(
            f"n_clips must be a multiple of clips_per_speaker ({each}), for at least two whole "
            f"speakers. The nearest is {max(2, round(size / each)) * each}."
        )
    sizes = settings.interval_sizes
    doubles = len(sizes) > 1 and all(2 * one == other for one, other in pairwise(sizes))
    if sizes and not (doubles and sizes[0] > each):
        raise UserError(
            f"interval_sizes must start above {each} and double, as in [{2 * each}, {4 * each}]."
        )


@dataclass(frozen=True)
class Design:
    settings: Settings
    population: Population
    test_sets: dict[EvalSet, pl.DataFrame]
    lists: dict[tuple[int, str], pl.DataFrame]
    curve_sizes: list[int]
    rules: DrawRules

    @classmethod
    def draw(
        cls,
        clips: pl.DataFrame,
        settings: Settings,
        with_curves: bool,
        rules: DrawRules | None = None,
    ) -> "Design":
        rules = rules or DrawRules()
        asked_for = settings.interval_sizes if with_curves else []
        largest = max([2 * settings.n_clips, *asked_for])
        population = Population.of(clips, settings, largest, rules)
        test_sets = {EvalSet(name): pool.test for name, pool in population.pools.items()}
        bilinguals = population.bilinguals
        for pair in bilinguals.clips:
            both = bilinguals.balanced(pair, settings.test_clips_per_speaker, settings.split_seed)
            for language in (bilinguals.pivot, pair):
                test_sets[EvalSet(language, pair)] = both.filter(pl.col("language") == language)

        sizes = _curve_sizes(settings, population) if with_curves else []
        lists = {}
        for sampling, language in product(range(settings.samplings), settings.languages):
            on_curve = sizes if sampling < settings.interval_samplings else []
            size = max([2 * settings.n_clips, *on_curve])
            pool = population.pools[language]
            lists[sampling, language] = pool.training_list(settings, sampling, size)
        return cls(settings, population, test_sets, lists, sizes, rules)

    @property
    def pivot(self) -> str:
        return self.population.bilinguals.pivot

    @property
    def pairs(self) -> list[str]:
        """The languages that have a bilingual test set with the pivot."""
        return [name for name in self.settings.languages if EvalSet(name, name) in self.test_sets]

    @property
    def runs(self) -> list[Run]:
        return list(product(range(self.settings.samplings), range(self.settings.seeds)))

    def cell(self, run: Run, target: str, donor: str | None) -> Cell:
        """The model behind one AUC. That of two languages serves both directions."""
        size = self.settings.n_clips * (2 if donor == target else 1)
        return Cell(*run, tuple(sorted({target, donor or target})), size)

    def matrix_cells(self, languages: list[str], runs: list[Run] | None = None) -> list[Cell]:
        conditions = [
            *((name, None) for name in languages),
            *zip(languages, languages, strict=True),
            *combinations(languages, 2),
        ]
        return [self.cell(run, *condition) for run in runs or self.runs for condition in conditions]

    def pivot_cells(self) -> list[Cell]:
        return [self.cell(run, self.pivot, self.pivot) for run in self.runs]

    def curve_cells(self) -> list[Cell]:
        """In the order sampling, language, size."""
        samplings = range(min(self.settings.samplings, self.settings.interval_samplings))
        grid = product(samplings, self.settings.languages, self.curve_sizes)
        return [Cell(sampling, 0, (language,), size) for sampling, language, size in grid]

    def training_clips(self, cell: Cell) -> pl.DataFrame:
        return pl.concat(self.lists[cell.sampling, name].head(cell.size) for name in cell.languages)

    def tests_of(self, cell: Cell) -> list[EvalSet]:
        """All that any analysis wants of a model, so that none has to train it again."""
        tests = [EvalSet(language) for language in cell.languages]
        if cell.size not in (self.settings.n_clips, 2 * self.settings.n_clips):
            return tests
        is_pivot_2n = cell == self.cell((cell.sampling, cell.seed), self.pivot, self.pivot)
        for pair in self.pairs:
            if set(cell.languages) <= {self.pivot, pair}:
                sides = (self.pivot, pair) if is_pivot_2n else cell.languages
                tests += (EvalSet(language, pair) for language in sides)
        return tests

    def clips(self) -> pl.DataFrame:
        """Every clip of every list, once."""
        return pl.concat([*self.test_sets.values(), *self.lists.values()]).unique("ID").sort("ID")

    def overlap(self, language: str) -> float | None:
        """The mean share of training speakers that two samplings have in common."""
        size = 2 * self.settings.n_clips
        speakers = [
            set(self.lists[number, language]["spk_id"][:size])
            for number in range(self.settings.samplings)
        ]
        shares = [len(one & other) / len(one) for one, other in combinations(speakers, 2)]
        return float(np.mean(shares)) if shares else None


def _curve_sizes(settings: Settings, population: Population) -> list[int]:
    """From N/4 to 4N, as far as the speakers allow."""
    size, each = settings.n_clips, settings.clips_per_speaker
    most = min(len(pool.trainable) for pool in population.pools.values()) * each
    halves = [size // part for part in (4, 2) if size % part == 0]
    fitting = [n for n in (*halves, size, 2 * size, 4 * size) if 2 * each <= n <= most]
    return settings.interval_sizes or fitting

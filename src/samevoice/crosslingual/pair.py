"""All that is measured on the speakers of two languages."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from samevoice.crosslingual.bilingual import evaluate_pair
from samevoice.crosslingual.compensation import compensate_pair
from samevoice.crosslingual.same_speakers import cross_language_trials
from samevoice.crosslingual.shift import measure_shift
from samevoice.io.storage import safe_name
from samevoice.trials import Rows, write_trials
from samevoice.vectors import Vectors


@dataclass(frozen=True)
class Pair:
    """The bilinguals of `pivot` and `language`. Trials use the rows `balanced`, the shift all.

    `models` gives one model's vectors at a time, since all of a study's can fill gigabytes.
    """

    pivot: str
    language: str
    clips: pl.DataFrame
    balanced: Rows
    models: Callable[[], Iterable[Vectors]]
    distance: float | None
    p_target: float
    seed: int = 0

    def verification(self) -> dict[str, Any]:
        remedies = compensate_pair(*self._tested(), self.seed, self.p_target)
        return self._uncompensated | {"compensation": remedies}

    def shift(self) -> dict[str, Any]:
        degradation = self._uncompensated["degradation"]
        beside = {key: degradation[key] for key in ("eer_change", "eer_change_interval")}
        shift = measure_shift(self.clips, self.pivot, self.models(), self.seed)
        return shift | beside | {"distance": self.distance}

    def save_trials(self, folder: Path) -> None:
        name = f"trials-{safe_name(self.pivot)}-{safe_name(self.language)}.txt"
        write_trials(folder / name, cross_language_trials(self.clips[self.balanced], self.seed))

    @cached_property
    def _uncompensated(self) -> dict[str, Any]:
        return evaluate_pair(*self._tested(), self.seed, self.p_target)

    def _tested(self) -> tuple[pl.DataFrame, Iterable[Vectors]]:
        return self.clips[self.balanced], (vectors[self.balanced] for vectors in self.models())

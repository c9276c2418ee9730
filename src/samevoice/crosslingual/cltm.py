"""The Cross-Lingual Transfer Matrix from a table of runs. Rows are targets, columns donors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from samevoice.crosslingual.diagnostics import diagnostics
from samevoice.crosslingual.families import families_of
from samevoice.crosslingual.uncertainty import (
    jackknife_interval,
    mean_interval,
    plain,
    plain_interval,
    ratio_interval,
)
from samevoice.crosslingual.variance import Variance
from samevoice.errors import UserError, some_of
from samevoice.io.tables import LINE, parse_numbers, read_table, refuse_empty, refuse_rows

RUN, CONDITION = ["sampling", "seed"], ["target", "donor"]
SMOOTH_DIAGNOSTICS = ("rfd1", "asym_rel", "cos_rows")


def read_runs(path: Path) -> pl.DataFrame:
    runs = parse_numbers(path, read_table(path, (*RUN, *CONDITION, "auc")), "auc")
    refuse_empty(path, runs, *RUN, "target", "auc")
    refuse_rows(path, runs, ~pl.col("auc").is_between(0, 1), "auc is a fraction from 0 to 1", "auc")
    is_repeat = ~pl.struct(*RUN, *CONDITION).is_first_distinct()
    problem = "a second result for the same sampling, seed, target and donor"
    refuse_rows(path, runs, is_repeat, problem)
    is_stranger = ~pl.col("donor").is_in(runs["target"].implode())
    problem = "the donor is never a target (leave it empty for the N-clip base)"
    refuse_rows(path, runs, is_stranger, problem, "donor")
    return runs.drop(LINE)


@dataclass(frozen=True)
class Gains:
    """Each sampling's mean AUC gain over the N-clip base, as (sampling, target, donor)."""

    languages: list[str]
    base: NDArray
    gains: NDArray
    runs: int
    variance: Variance

    @classmethod
    def of(cls, runs: pl.DataFrame, languages: Sequence[str] | None = None) -> "Gains":
        """Every run must have every condition: a mean of those that worked would mislead."""
        names = list(languages or runs["target"].unique(maintain_order=True))
        if len(names) < 2:
            raise UserError("A transfer matrix needs results for at least two target languages.")
        each_run = runs.select(RUN).unique(maintain_order=True)
        conditions = pl.DataFrame(list(product(names, [None, *names])), CONDITION, orient="row")
        grid = each_run.join(conditions, how="cross", maintain_order="left_right")
        grid = grid.join(runs, [*RUN, *CONDITION], "left", nulls_equal=True, maintain_order="left")
        if grid["auc"].has_nulls():
            gap = pl.format("[sampling {}, seed {}, target {}, donor {}]", *RUN, *CONDITION)
            missing = grid.filter(pl.col("auc").is_null()).fill_null("(none)").select(gap)
            listed = some_of(missing.to_series())
            raise UserError(f"{len(missing):,} results are missing: {listed}.")
        aucs = grid["auc"].to_numpy().reshape(len(each_run), len(names), -1)
        samplings = each_run["sampling"].to_numpy()
        means = np.array([aucs[samplings == each].mean(axis=0) for each in np.unique(samplings)])
        # Luck that a run's models share with its base cancels, so the gains are split, not AUCs.
        variance = Variance.of(aucs[..., 1:] - aucs[..., :1], samplings)
        return cls(names, means[..., 0], means[..., 1:] - means[..., :1], len(each_run), variance)

    @property
    def self_gains(self) -> NDArray:
        return np.diagonal(self.gains, axis1=1, axis2=2)

    @property
    def is_reliable(self) -> NDArray:
        return mean_interval(self.self_gains)[0] > 0

    def matrix(self, samplings: NDArray | slice = slice(None)) -> NDArray:
        """Gains are averaged first, and the ratio is taken last."""
        gains = self.gains[samplings].mean(axis=0)
        self_gains = np.diagonal(gains)[:, None]
        return gains / np.where(np.abs(self_gains) > 1e-12, self_gains, np.nan)

    def smooth_diagnostics(self, samplings: NDArray) -> NDArray:
        summary = diagnostics(self.matrix(samplings), [None] * len(self.languages))
        return np.array([summary[name] for name in SMOOTH_DIAGNOSTICS])


def transfer_matrix(
    gains: Gains, known_families: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """The content of `cltm.json`."""
    families = families_of(gains.languages, known_families or {})
    lower, upper = ratio_interval(gains.gains, gains.self_gains[..., None])
    gain_lower, gain_upper = mean_interval(gains.gains)
    # A ratio over a self-gain that may be 0 has no bounds, and neither has any summary of it.
    bounds = jackknife_interval(gains.smooth_diagnostics, len(gains.gains))
    bounds = bounds.clip([0, 0, -1], [np.inf, 2, 1]) if gains.is_reliable.all() else bounds * np.nan
    summary = diagnostics(gains.matrix(), families)
    intervals = zip(SMOOTH_DIAGNOSTICS, bounds.T, strict=True)
    return {
        "languages": gains.languages,
        "families": families,
        "matrix": plain(gains.matrix()),
        "lower": plain(lower),
        "upper": plain(upper),
        "unreliable_rows": list(compress(gains.languages, ~gains.is_reliable)),
        "base_auc": plain(gains.base.mean(axis=0)),
        "gains": plain(gains.gains.mean(axis=0)),
        "gains_lower": plain(gain_lower),
        "gains_upper": plain(gain_upper),
        "diagnostics": {name: plain(value) for name, value in summary.items()},
        "diagnostic_intervals": {name: plain_interval(ends) for name, ends in intervals},
        "samplings": len(gains.gains),
        "runs": gains.runs,
        "variance": _variance_entry(gains.variance, gain_upper - gain_lower),
    }


def _variance_entry(variance: Variance, widths: NDArray) -> dict[str, Any]:
    width = float(np.sqrt(np.mean(widths**2)))
    is_split = np.isfinite(variance.sampling_share)
    return {
        "width": plain(width),
        "total": plain(variance.total),
        "sampling_share": plain(variance.sampling_share),
        "samplings_of_one_seed": variance.fewest_samplings(width) if is_split else None,
    }


def side_by_side(
    standard: Gains, bilingual: Gains, known_families: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Two matrices from the same models, and the change in each diagnostic from the first."""

    def change(samplings: NDArray) -> NDArray:
        return bilingual.smooth_diagnostics(samplings) - standard.smooth_diagnostics(samplings)

    bounds = jackknife_interval(change, len(standard.gains))
    if not (standard.is_reliable.all() and bilingual.is_reliable.all()):
        bounds *= np.nan
    changes = zip(SMOOTH_DIAGNOSTICS, change(np.arange(len(standard.gains))), bounds.T, strict=True)
    return {
        "standard": transfer_matrix(standard, known_families),
        "bilingual": transfer_matrix(bilingual, known_families),
        "change": {
            name: {"value": plain(value), "interval": plain_interval(ends)}
            for name, value, ends in changes
        },
    }

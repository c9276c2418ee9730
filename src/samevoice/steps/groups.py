"""The breakdown that `score` and `metrics` add when they have a manifest."""

import logging

import polars as pl

from samevoice.report.groups import GROUP_COLUMNS, ONE_THRESHOLD, group_records
from samevoice.report.text import markdown_table, table_of
from samevoice.scoring.breakdown import break_down
from samevoice.scoring.metrics import Result
from samevoice.trials import Scores, Trials

logger = logging.getLogger(__name__)


def with_groups(result: Result, scores: Scores, trials: Trials, clips: pl.DataFrame) -> Result:
    """Add `groups`, and show them. `clips` has a row for each of `trials.ids`."""
    if clips["spk_id"].has_nulls():
        return result
    groups = break_down(scores, trials, clips, result["p_target"])
    if records := group_records(groups):
        logger.info("%s\n%s", markdown_table(table_of(records, GROUP_COLUMNS)), ONE_THRESHOLD)
    return result | {"groups": groups}

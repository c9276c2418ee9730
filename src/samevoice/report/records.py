"""A list of results as a chapter: a table for the page and for LaTeX, and its numbers as CSV."""

from collections.abc import Mapping, Sequence

import polars as pl

from samevoice.report.chapters import Chapter, Note, Part
from samevoice.report.text import Columns, Entry, table_of

MOST_ROWS_SHOWN = 60


def records_chapter(
    heading: str, introduction: str, records: Sequence[Entry], columns: Columns, notes: list[str]
) -> Chapter:
    """The `notes` stand under the table, also in LaTeX."""
    table = table_of(records, columns)
    parts: list[Part] = [introduction, table[: MOST_ROWS_SHOWN + 1], *map(Note, notes)]
    if len(records) > MOST_ROWS_SHOWN:
        parts.append(Note(f"The CSV and LaTeX files have all {len(records):,} rows."))
    csv = pl.DataFrame([_flat(record) for record in records], infer_schema_length=None)
    return Chapter(heading, parts, csv=csv, tex=(table, ["Ranges are 95% intervals.", *notes]))


def _flat(record: Mapping[str, object]) -> dict[str, object]:
    """
    >>> _flat({"eer": 0.1, "eer_interval": [0.0, 0.2], "pairs": {}})
    {'eer': 0.1, 'eer_lower': 0.0, 'eer_upper': 0.2}
    """
    flat: dict[str, object] = {}
    for key, value in record.items():
        if (name := key.removesuffix("_interval")) != key:
            flat[f"{name}_lower"], flat[f"{name}_upper"] = value or (None, None)  # type: ignore[misc]
        elif not isinstance(value, dict | list | tuple):
            flat[key] = value
    return flat

"""Turn a table's channels, however it names them, into letters."""

from pathlib import Path

import polars as pl

from samevoice.io.channels import LETTERS, MIX
from samevoice.io.tables import refuse_rows
from samevoice.manifest.headings import KEEP
from samevoice.manifest.paths import headers_of

NAMES = (
    {letter.lower(): letter for letter in LETTERS}
    | {"left": "A", "right": "B"}
    | dict.fromkeys((MIX, "mixed", "both", "average", "mean", "mono"), MIX)
)
NUMBER = r"^(?:channel|chan|ch)?[ _]?(\d{1,2})(?:[.,]0+)?$"
USE_LETTERS = f"Write A for a file's first channel, B for its second, or {MIX} for their mean."


def lettered(first: int) -> dict[str, str]:
    """The letter of each channel's number, where they count from `first`."""
    return {str(number): letter for number, letter in enumerate(LETTERS, first)}


def with_channel(path: Path, rows: pl.DataFrame) -> pl.DataFrame:
    text = rows["channel"].str.to_lowercase()
    # L and R are left and right, unless the letters before them show an array of microphones.
    names = NAMES if (text == "k").any() else NAMES | {"l": "A", "r": "B"}
    letters = text.replace_strict(names, default=None, return_dtype=pl.String)
    numbers = text.str.extract(NUMBER).cast(pl.Int64)
    if numbers.count():
        by_number = lettered(_first_number(path, rows, numbers))
        letters = letters.fill_null(numbers.cast(pl.String).replace_strict(by_number, default=None))
    is_unknown = pl.lit(letters.is_null() & text.is_not_null())
    refuse_rows(path, rows, is_unknown, "no such channel", "channel", f"{USE_LETTERS} {KEEP}")
    return rows.with_columns(channel=letters)


def _first_number(path: Path, rows: pl.DataFrame, numbers: pl.Series) -> int:
    """Kaldi and lhotse count from 0, and SoX and NIST from 1. Only the files can settle it."""
    if numbers.min() == 0 or "wav" not in rows.columns:
        return 0
    counts = headers_of(rows["wav"].fill_null(""))["channels"]
    if (numbers == counts).any():
        return 1
    problem = "nothing shows whether channels count from 0 or from 1"
    is_open = pl.lit(numbers.is_not_null() & (counts > 0))
    refuse_rows(path, rows, is_open, problem, "channel", USE_LETTERS)
    return 1

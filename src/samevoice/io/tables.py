"""Read tables and lists as people save them; write tables that are safe to open."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from samevoice.errors import Damaged, UserError, some_of
from samevoice.io.storage import atomic

LINE = "_line"
# A table with this column came from a JSON document, and its `LINE` counts entries.
IS_ENTRY = "_entry"
SEPARATORS = ("\t", ";", ",", "|")
LINES_BEFORE_HEADER = 20
BLOCK_CHARACTERS = 1 << 24


def text_blocks(path: Path) -> Iterator[str]:
    """A UTF-8 file in pieces of whole lines, whatever its line ends. It may be gzipped."""
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    not_text = UserError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    try:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            while block := file.read(BLOCK_CHARACTERS) + file.readline():
                if "\0" in block:
                    raise not_text
                yield block
    except UnicodeDecodeError:
        raise not_text from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Copy it again.") from None


def read_text(path: Path) -> str:
    return "".join(text_blocks(path))


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    aliases: Mapping[str, str] | None = None,
    name_all: Callable[[list[str]], list[str]] | None = None,
    quoted: bool = True,
) -> pl.DataFrame:
    """Read a table by its column names, as text, with each row's line number in `LINE`.

    Optional columns that the file lacks are left out. `aliases` maps other headings to names.
    With `name_all`, which turns a header's cells into names, every column is kept.
    """
    names = {plain(name): name for name in (*required, *optional)}
    names |= {plain(heading): name for heading, name in (aliases or {}).items()}

    def name_known(cells: list[str]) -> list[str]:
        return [names.get(plain(cell), cell) for cell in cells]

    header_line, separator, header = _find_header(path, required, name_all or name_known)
    wanted = [name for name in header if name and (name_all or name in names.values())]
    for name, count in Counter(wanted).items():
        if count > 1:
            raise UserError(f"{path}, line {header_line}: {count} columns stand for '{name}'.")

    text = text_blocks(path)
    # A quoted cell can hold line ends, so only unquoted tables can be cut into blocks.
    blocks = ["".join(text)] if quoted else text
    parts = []
    for index, block in enumerate(blocks):
        body = block.split("\n", header_line)[header_line:] if index == 0 else [block]
        cells = _parse_rows(path, "".join(body), separator, len(header), quoted)
        parts.append(
            cells.select(
                *(pl.nth(header.index(name)).str.strip_chars().alias(name) for name in wanted),
                _overflow=pl.nth(len(header)).str.strip_chars().fill_null("") != "",
            )
        )
    table = pl.concat(parts).with_columns(pl.col(pl.String).replace("", None))
    table = table.with_row_index(LINE, offset=header_line + 1)
    if quoted:
        refuse_rows(path, table, pl.col("_overflow"), "more cells than the header has names")
    return table.drop("_overflow").filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _find_header(
    path: Path, required: Sequence[str], named: Callable[[list[str]], list[str]]
) -> tuple[int, str, list[str]]:
    closest: list[str] = []
    lines = islice(io.StringIO(next(text_blocks(path), "")), LINES_BEFORE_HEADER)
    for number, line in enumerate(lines, start=1):
        for separator in SEPARATORS:
            rows = csv.reader([line[: csv.field_size_limit()]], delimiter=separator)
            header = named([cell.strip() for cell in next(rows, [])])
            if set(required) <= set(header):
                return number, separator, header
            closest = max(closest, header, key=lambda row: (len({*required} & {*row}), len(row)))
    missing = [name for name in required if name not in closest]
    found = some_of(closest, 12)[:200] or "none"
    raise UserError(
        f"{path} has no column named {' or '.join(missing)}. "
        f"It needs a header row with {', '.join(required)}, and has {found}."
    )


def _parse_rows(path: Path, body: str, separator: str, width: int, quoted: bool) -> pl.DataFrame:
    if not quoted or '"' not in body:
        return _parse_cells(path, body, separator, width, quoted=False)
    lines = pl.Series(body.split("\n"))
    lines = lines.filter(lines.str.strip_chars() != "")
    is_row_a_line = (
        width > 1 and (lines.str.count_matches(separator, literal=True) >= width - 1).all()
    )
    if separator == "\t" and is_row_a_line:
        # Most TSV is not quoted, so a quotation may open in one row and close in another.
        cells = _parse_cells(path, body, separator, width, quoted=False)
        inner = pl.all().str.extract(r'^\s*"((?:[^"]|"")*)"\s*$').str.replace_all('""', '"')
        if (cells[:, -1].fill_null("").str.strip_chars() == "").all():
            return cells.select(inner.fill_null(pl.all()))
    cells = _parse_cells(path, body, separator, width, quoted=True)
    if is_row_a_line or separator == "\t":
        holds_rows = pl.any_horizontal(pl.all().str.contains(f"(?s)\n.*[{separator}]"))
        if not (merged := cells.filter(holds_rows)).is_empty():
            raise UserError(
                f"{path}: a quote opens in the row of '{str(merged[0, 0])[:200]}' and takes in "
                "the rows below it. Close it, or remove it."
            )
    return cells


def _parse_cells(path: Path, body: str, separator: str, width: int, quoted: bool) -> pl.DataFrame:
    # A header of our own, one column too wide, admits short rows and exposes long ones.
    header = separator.join(f"c{index}" for index in range(width + 1))
    if quoted and separator != "\t":
        body = body.replace(f'{separator} "', f'{separator}"')
    try:
        return pl.read_csv(
            f"{header}\n{body}".encode(),
            separator=separator,
            quote_char='"' if quoted else None,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0][:200]
        raise UserError(f"{path} cannot be parsed; is a quote left open? {cause}") from error


def as_number(column: str) -> pl.Expr:
    """A text column as floats, null where it is no finite number. A decimal comma is allowed."""
    text = pl.col(column).str.replace(",", ".", literal=True).str.replace("\u2212", "-")
    number = text.cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number).alias(column)


def parse_numbers(path: Path, table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Turn those of `columns` that the table has into floats. Empty cells stay empty."""
    present = [column for column in columns if column in table.columns]
    for column in present:
        is_bad = as_number(column).is_null() & pl.col(column).is_not_null()
        refuse_rows(path, table, is_bad, f"{column} is not a finite number", column)
    return table.with_columns(as_number(column) for column in present)


def refuse_empty(path: Path, table: pl.DataFrame, *columns: str) -> None:
    for column in columns:
        refuse_rows(path, table, pl.col(column).is_null(), f"{column} is empty")


def refuse_rows(
    path: Path,
    table: pl.DataFrame,
    is_bad: pl.Expr,
    problem: str,
    shown: str | None = None,
    cure: str = "",
) -> None:
    """Raise for the first row where `is_bad` holds, quoting its column `shown`."""
    bad = table.filter(is_bad)
    if not bad.is_empty():
        found = f": '{str(bad[shown][0])[:200]}'" if shown else ""
        place = "entry" if IS_ENTRY in table.columns else "line"
        raise UserError(f"{path}, {place} {bad[LINE][0]}: {problem}{found}. {cure}".rstrip())


def write_table(path: Path, table: pl.DataFrame) -> None:
    """Write a CSV for people: text that a spreadsheet would run as a formula stays text."""
    guarded = table.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1"))
    with atomic(path) as partial:
        guarded.write_csv(partial)


def write_parquet(path: Path, table: pl.DataFrame) -> None:
    # Through a buffer, a full disk is a plain OSError.
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    with atomic(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def read_parquet(path: Path) -> pl.DataFrame:
    # Read first, so that a passing fault of the disk is not taken for damage.
    content = path.read_bytes()
    try:
        return pl.read_parquet(io.BytesIO(content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise Damaged(f"{path} is damaged. Run the command again from its first stage.") from error

"""Read lists that need no header, such as trials and Kaldi's maps, as people save them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import polars as pl

from samevoice.errors import UserError
from samevoice.io.tables import (
    LINE,
    LINES_BEFORE_HEADER,
    SEPARATORS,
    as_number,
    refuse_rows,
    text_blocks,
)

MOST_LINES = 200_000_000
LONGEST_LINE = 10_000
LINES_TO_FIND_LAYOUT = 50
MAP_HEADING = re.compile(
    r"(label|key|model|utt(erance)?|file|path|wav|spk|speaker)[ _-]?(id|file|path)?", re.IGNORECASE
)
TEXT, FIELDS = pl.col("text"), pl.col("fields")

# Given the fields of the top lines and the usual width, the number of the header among them.
HeaderFinder = Callable[[list[list[str]], int], int | None]


@dataclass(frozen=True)
class FieldList:
    """`blocks` have `LINE` and a list of `fields`. A header gives an index column a blank name."""

    header: list[str] | None
    width: int
    blocks: Iterator[pl.DataFrame]


def read_list(path: Path, widths: Collection[int], layout: str) -> Iterator[pl.DataFrame]:
    """Read a list by position, in blocks of text columns followed by `LINE`.

    Every row has the same number of fields, one of `widths`. `layout` describes them in errors.
    """
    listed = open_list(path, widths, layout, _find_map_heading)
    for block in listed.blocks:
        refuse_rows(path, block, FIELDS.list.len() != listed.width, f"expected {layout}", "text")
        yield block.select(*(FIELDS.list.get(i).alias(str(i)) for i in range(listed.width)), LINE)


def open_list(
    path: Path, widths: Collection[int], layout: str, find_header: HeaderFinder
) -> FieldList:
    """Find a list's separator and header. Under a header, a row may omit its last cells."""
    blocks = _blocks_of_lines(path)
    first = next(blocks, (_lines("", 1), ""))
    top = _top_lines(first[0])
    if top.is_empty():
        raise UserError(f"{path} is empty; expected {layout} on each line.")
    separator, width = _find_separator(top, widths)
    split = top.select(_split(TEXT.str.strip_chars_start(" \t,;"), separator))
    place = find_header(split.to_series().head(LINES_BEFORE_HEADER).to_list(), width)
    header = None if place is None else _header(top[place:], separator, width)
    first_row = 0 if place is None else top[LINE][place] + 1
    width = len(header) if header else width
    has_cells = header is not None and separator != " "
    problem = f"expected {layout}, the same on every line (start a title or a note with #)"

    def split_blocks() -> Iterator[pl.DataFrame]:
        text = TEXT if has_cells else TEXT.str.strip_chars_start(" \t,;\xa0")
        fits = FIELDS.list.len() <= width if has_cells else FIELDS.list.len() == width
        for lines, block in chain([first], blocks):
            fields = _split(text, separator, '"' in block, _is_tidy(block, separator))
            rows = lines.with_columns(fields=fields)
            rows = rows.filter(pl.col(LINE) >= first_row) if first_row else rows
            rows = _without_notes(path, rows, width) if "#" in block else rows
            refuse_rows(path, rows, ~fits, problem, "text")
            if not rows.is_empty():
                yield rows

    return FieldList(header, width, split_blocks())


def numbered_lines(text: str, first_line: int = 1) -> pl.DataFrame:
    """The lines that are neither blank nor comments, as `LINE` and `text`."""
    lines = _lines(text, first_line).with_columns(TEXT.str.strip_chars_start())
    return lines.filter((TEXT != "") & ~TEXT.str.starts_with("#"))


def _lines(text: str, first_line: int) -> pl.DataFrame:
    lines = pl.DataFrame({"text": text.split("\n")}).with_row_index(LINE, offset=first_line)
    return lines.with_columns(TEXT.str.strip_chars_end(" \t,;\xa0")).filter(TEXT != "")


def _blocks_of_lines(path: Path) -> Iterator[tuple[pl.DataFrame, str]]:
    first_line = 1
    for block in text_blocks(path):
        count = block.count("\n")
        if first_line == 1 and count * path.stat().st_size / len(block.encode()) > MOST_LINES:
            raise UserError(f"{path} has more than {MOST_LINES:,} lines. Split it.")
        lines = _lines(block, first_line)
        problem = f"a list's lines hold at most {LONGEST_LINE:,} bytes"
        refuse_rows(path, lines, TEXT.str.len_bytes() > LONGEST_LINE, problem)
        first_line += count
        if not lines.is_empty():
            yield lines, block


def _top_lines(lines: pl.DataFrame) -> pl.DataFrame:
    """The first lines that are no notes; or, if all start with #, those where it may be an id's."""
    is_plain = ~TEXT.str.strip_chars_start().str.starts_with("#")
    top = lines.lazy().filter(is_plain).head(LINES_TO_FIND_LAYOUT).collect()
    return top if len(top) else lines.filter(TEXT.str.contains(r"^#\w")).head(LINES_TO_FIND_LAYOUT)


def _without_notes(path: Path, rows: pl.DataFrame, width: int) -> pl.DataFrame:
    """A line that starts with # is a note, unless the # belongs to an id such as `#12/a.wav`."""
    is_marked = TEXT.str.strip_chars_start().str.starts_with("#")
    may_be_row = TEXT.str.contains(r"^\s*#[^\s#]") & (FIELDS.list.len() == width)
    plain, doubtful = rows.filter(~is_marked), rows.filter(may_be_row)
    if doubtful.is_empty():
        return plain
    later = FIELDS.list.slice(1)
    with_doubtful = rows.filter(~is_marked | may_be_row)
    if with_doubtful.select(later.list.explode().str.contains(r"^#\w").any()).item():
        return with_doubtful
    # A note shares no field with the rows, and a row that was put aside starts as others do.
    seen = plain.select(later.list.explode().unique()).to_series().implode()
    starts = plain.select(FIELDS.list.first().unique()).to_series().implode()
    doubtful = doubtful.filter(~FIELDS.list.first().str.slice(1).is_in(starts))
    cells = doubtful.with_columns(cell=later).explode("cell")
    is_like_a_row = pl.col("cell").is_in(seen) | as_number("cell").is_not_null() | plain.is_empty()
    problem = (
        "this may be a note or a row; put a space after a note's #, or quote an id that has one"
    )
    refuse_rows(path, cells, is_like_a_row, problem, "text")
    return plain


def _is_tidy(block: str, separator: str) -> bool:
    marks = ('"', "\t", "  ", "\xa0") if separator == " " else ('"', " ", "\xa0")
    return not any(mark in block for mark in marks)


def _split(text: pl.Expr, separator: str, is_quoted: bool = True, is_tidy: bool = False) -> pl.Expr:
    if is_tidy:
        return text.str.split(separator)
    mark = r"\s" if separator == " " else re.escape(separator)
    if not is_quoted:
        gap = r"\s+" if separator == " " else rf"[ \xa0]*{mark}[ \xa0]*"
        return text.str.strip_chars(" \xa0").str.replace_all(gap, separator).str.split(separator)
    field = rf'(?:"[^"]*"|[^{mark}]){"+" if separator == " " else "*"}{mark}'
    fields = (text + separator).str.extract_all(field)
    return fields.list.eval(pl.element().str.strip_chars(f'{separator} \t\xa0"'))


def _find_separator(rows: pl.DataFrame, widths: Collection[int]) -> tuple[str, int]:
    """The separator and width that most rows agree on."""
    votes = {(" ", min(widths)): 0}
    for separator in (*SEPARATORS, " "):
        counts = rows.select(_split(TEXT.str.strip_chars_start(" \t,;"), separator).list.len())
        found = Counter(count for count in counts.to_series() if count in widths)
        votes |= {(separator, width): count for width, count in found.items()}

    def merit(choice: tuple[str, int]) -> tuple[object, ...]:
        separator, width = choice
        # A separator that also occurs inside fields, as spaces and commas do, loses a tie.
        return votes[choice], separator == "\t", width > min(widths), separator != " "

    return max(votes, key=merit)


def _header(lines: pl.DataFrame, separator: str, width: int) -> list[str]:
    text = TEXT.str.strip_chars_start() if separator == " " else TEXT
    names, *rows = lines.select(_split(text, separator)).to_series().to_list()
    # Where blanks separate, pandas and R leave no trace of an index column's empty name.
    has_index = len(names) == width - 1 and all(row[0].isdecimal() for row in rows)
    return ["", *names] if has_index and separator in " \t" else names


def _find_map_heading(top: list[list[str]], width: int) -> int | None:
    place = next((place for place, fields in enumerate(top) if len(fields) == width), 0)
    return place if all(map(MAP_HEADING.fullmatch, top[place])) else None

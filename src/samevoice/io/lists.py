"""Read lists that need no header, such as trials and Kaldi's maps, as people save them."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from samevoice.errors import UserError
from samevoice.io.tables import LINE, LINES_BEFORE_HEADER, SEPARATORS, refuse_rows, text_blocks

LIST_HEADING = re.compile(
    r"(?:(?P<value>label|score|llr|key)|enrol+(?:ment)?|test|target|model|utt(?:erance)?|file|path"
    r"|wav|spk|speaker)[ _-]?(?:id|file|path|utt|wav|type|(?P<number>[12ab]))?",
    re.IGNORECASE,
)


def read_list(path: Path, widths: Collection[int], layout: str) -> Iterator[pl.DataFrame]:
    """Read a list that needs no header, in blocks of text columns followed by `LINE`.

    Every row has the same number of fields, one of `widths`. `layout` describes them in errors.
    """
    separator, width, first_line = "", 0, 1
    for block in text_blocks(path):
        rows = numbered_lines(block, first_line)
        first_line += block.count("\n")
        if rows.is_empty():
            continue
        if not width:
            separator, width = _find_separator(rows.head(50), widths)
            rows = _drop_heading(rows, separator, width)
        rows = rows.with_columns(fields=_split(separator, tidy=_is_untidy(block, separator)))
        problem = f"expected {layout}, the same on every line (start a title or a note with #)"
        refuse_rows(path, rows, pl.col("fields").list.len() != width, problem, "text")
        yield rows.select(*(pl.col("fields").list.get(i).alias(str(i)) for i in range(width)), LINE)
    if not width:
        raise UserError(f"{path} is empty; expected {layout} on each line.")


def numbered_lines(text: str, first_line: int = 1) -> pl.DataFrame:
    """The lines that are neither blank nor comments, as `LINE` and `text`."""
    lines = pl.DataFrame({"text": text.split("\n")}).with_row_index(LINE, offset=first_line)
    lines = lines.with_columns(pl.col("text").str.strip_chars_start().str.strip_chars_end(" \t,;"))
    return lines.filter((pl.col("text") != "") & ~pl.col("text").str.starts_with("#"))


def _is_untidy(block: str, separator: str) -> bool:
    marks = ('"', "\t", "  ", "\xa0") if separator == " " else ('"', " ", "\xa0")
    return any(mark in block for mark in marks)


def _split(separator: str, tidy: bool = True) -> pl.Expr:
    text = pl.col("text")
    if tidy:
        gap = r"\s+" if separator == " " else rf"\s*{re.escape(separator)}\s*"
        text = text.str.replace_all('"', "").str.strip_chars().str.replace_all(gap, separator)
    return text.str.split(separator)


def _find_separator(rows: pl.DataFrame, widths: Collection[int]) -> tuple[str, int]:
    """The separator and width that most rows agree on; of equals, the widest."""
    votes = {
        (separator, width): rows.select((_split(separator).list.len() == width).sum()).item()
        for separator in (*SEPARATORS, " ")
        for width in widths
    }
    return max(votes, key=lambda choice: (votes[choice], choice[0] == "\t", choice[1]))


def _drop_heading(rows: pl.DataFrame, separator: str, width: int) -> pl.DataFrame:
    """If the first row of the right width is a header, drop it and any title above it."""
    top = rows.head(LINES_BEFORE_HEADER).select(_split(separator)).to_series().to_list()
    index = next((index for index, fields in enumerate(top) if len(fields) == width), 0)
    matches = [match for field in top[index] if (match := LIST_HEADING.fullmatch(field))]
    # utt1 and utt2 may be ids, unless a word such as "label" stands beside them.
    is_numbered = any(match["number"] for match in matches)
    may_be_ids = is_numbered and not any(match["value"] for match in matches)
    return rows.slice(index + 1) if len(matches) == width and not may_be_ids else rows

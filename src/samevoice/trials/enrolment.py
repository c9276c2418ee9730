"""Enrolment lists: the clips that make each model."""

import re
from pathlib import Path

import polars as pl

from samevoice.errors import UserError
from samevoice.io.lists import numbered_lines
from samevoice.io.tables import LINE, LINES_BEFORE_HEADER, read_text, refuse_rows
from samevoice.trials.headings import columns_named, plain
from samevoice.trials.ids import as_side, needs_sides, with_side

MODEL = re.compile(r"(model|spk|speaker)(id|name)?|enrol+(ment)?id")
CLIPS = re.compile(
    r"(enrol+(ment)?|file|seg(ment)?|utt(erance)?|wav|path|clip|audio|name|id|s)+\d*"
)
LAYOUT = "'model clip [clip ...]'"


def read_enrolment(path: Path) -> dict[str, list[str]]:
    """Each model's clips, from Kaldi's spk2utt or any list of a model and its clips on a line.

    A model may have several lines. Under a header, as NIST and SdSV write one, columns such as
    the phrase are passed over, and a side is added to its clip as in trials.
    """
    fields = pl.col("text").str.extract_all(r'"[^"]*"|[^\s,;"]+')
    rows = numbered_lines(read_text(path)).with_columns(
        fields=fields.list.eval(pl.element().str.strip_chars('"'))
    )
    top = rows["fields"].head(LINES_BEFORE_HEADER).to_list()
    place = next((place for place, fields in enumerate(top) if _is_header(fields)), None)
    rows = _by_position(rows) if place is None else _by_name(path, rows[place + 1 :], top[place])
    if rows.is_empty():
        raise UserError(f"{path} is empty; expected {LAYOUT} on each line.")
    refuse_rows(path, rows, pl.col("clips").list.len() == 0, f"expected {LAYOUT}")
    clips = rows.explode("clips")
    if "side" in clips.columns and needs_sides(clips["side"]):
        clips = clips.with_columns(with_side("clips", "side"))
    return dict(clips.group_by("model", maintain_order=True).agg("clips").iter_rows())


def _is_header(fields: list[str]) -> bool:
    names = [plain(field) for field in fields]
    models = [name for name in names if MODEL.fullmatch(name)]
    clips = [name for name in names if CLIPS.fullmatch(name) and name not in models]
    # A model may be called "speaker", and its clips utt1 and utt2.
    return bool(models and clips) and (models[0].endswith("id") or clips[0].isalpha())


def _by_position(rows: pl.DataFrame) -> pl.DataFrame:
    fields = pl.col("fields")
    return rows.select(LINE, model=fields.list.first(), clips=fields.list.slice(1))


def _by_name(path: Path, rows: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    names = [plain(name) for name in header if name != "..."]
    counts_rows = rows["fields"].list.first().to_list() == [str(row) for row in range(len(rows))]
    if counts_rows and (rows["fields"].list.len() == len(names) + 1).all():
        names = ["", *names]  # pandas' index column has no name.
    models = [place for place, name in enumerate(names) if MODEL.fullmatch(name)]
    model = min(models, key=lambda place: not names[place].startswith("model"))
    places = [p for p, name in enumerate(names) if CLIPS.fullmatch(name) and p not in models]
    fields = pl.col("fields")
    clips = fields.list.gather(places, null_on_oob=True).list.drop_nulls()
    if places[-1] == len(names) - 1:  # One last heading stands for any number of clips.
        clips = clips.list.concat(fields.list.slice(len(names)))
    rows = rows.with_columns(model=fields.list.get(model, null_on_oob=True), clips=clips)
    refuse_rows(path, rows, pl.col("model").is_null(), f"expected {LAYOUT}")
    if sides := columns_named("test_side", names) or columns_named("enrol_side", names):
        rows = rows.with_columns(side=fields.list.get(sides[0], null_on_oob=True))
        refuse_rows(
            path, rows, as_side("side").is_null(), "the side is not a, b or a digit", "side"
        )
        rows = rows.with_columns(as_side("side"))
    return rows.drop("text", "fields")

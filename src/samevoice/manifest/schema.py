"""The manifest's own columns, and its file."""

from pathlib import Path

import polars as pl

from samevoice.errors import UserError, some_of
from samevoice.io.storage import atomic
from samevoice.io.tables import IS_ENTRY, LINE

COLUMNS = {
    "ID": pl.String,
    "wav": pl.String,
    "duration": pl.Float64,
    "spk_id": pl.String,
    "language": pl.String,
    "gender": pl.String,
}
# A clip's `Span` in its file, and the part of the corpus that it belongs to.
FURTHER_COLUMNS = {
    "start": pl.Int64,
    "stop": pl.Int64,
    "channel": pl.String,
    "vad": pl.String,
    "split": pl.String,
}
GENDERS = {
    **dict.fromkeys(("f", "female", "female_feminine"), "female"),
    **dict.fromkeys(("m", "male", "male_masculine"), "male"),
}


def as_manifest(clips: pl.DataFrame, source: Path) -> pl.DataFrame:
    """Give a reader's table every column, unique IDs, and one gender a speaker."""
    if clips.is_empty():
        raise UserError(f"{source} lists no clips.")
    known = COLUMNS | FURTHER_COLUMNS
    clips = clips.select(
        *(
            (pl.col(name) if name in clips.columns else pl.lit(None)).cast(kind).alias(name)
            for name, kind in known.items()
        ),
        pl.exclude(*known, LINE, IS_ENTRY),
    )
    if clips["ID"].n_unique() < len(clips):
        repeated = clips.filter(pl.col("ID").is_duplicated())["ID"].unique(maintain_order=True)
        raise UserError(f"{source}: clip IDs must be unique, but {some_of(repeated)} repeat.")
    stated = pl.col("gender").str.to_lowercase().replace_strict(GENDERS, default=None)
    agreed = pl.when(pl.col("gender").min() == pl.col("gender").max()).then(pl.col("gender").min())
    clips = clips.with_columns(pl.col("split").str.to_lowercase(), gender=stated.cast(pl.String))
    return clips.with_columns(gender=agreed.over("spk_id"))


def write_manifest(path: Path, clips: pl.DataFrame) -> None:
    further = [name for name in FURTHER_COLUMNS if name in clips.columns]
    unused = {name for name in further if clips[name].null_count() == len(clips)}
    if not {"start", "stop"} <= unused:
        unused -= {"start", "stop"}
    with atomic(path) as partial:
        clips.drop(unused).write_csv(partial)

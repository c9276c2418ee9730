"""The manifest: one row a clip, the same table for every corpus."""

from pathlib import Path

import polars as pl

from samevoice.errors import UserError, some_of
from samevoice.io.audio import SAMPLE_RATE, is_audio
from samevoice.io.storage import atomic
from samevoice.io.tables import LINE, parse_numbers, read_table, refuse_empty, refuse_rows

COLUMNS = {
    "ID": pl.String,
    "wav": pl.String,
    "duration": pl.Float64,
    "spk_id": pl.String,
    "language": pl.String,
    "gender": pl.String,
}
# A clip's place in its file, in samples at 16 kHz, and the part of the corpus it belongs to.
FURTHER_COLUMNS = {"start": pl.Int64, "stop": pl.Int64, "split": pl.String}
ALIASES = (
    dict.fromkeys(("speaker", "speaker_id", "spk"), "spk_id")
    | dict.fromkeys(("path", "file", "filename", "audio"), "wav")
    | {"utt_id": "ID", "lang": "language", "locale": "language", "sex": "gender"}
)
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
        pl.exclude(*known, LINE),
    )
    if clips["ID"].n_unique() < len(clips):
        repeated = clips.filter(pl.col("ID").is_duplicated())["ID"].unique(maintain_order=True)
        raise UserError(f"{source}: clip IDs must be unique, but {some_of(repeated)} repeat.")
    stated = pl.col("gender").str.to_lowercase().replace_strict(GENDERS, default=None)
    agreed = pl.when(pl.col("gender").min() == pl.col("gender").max()).then(pl.col("gender").min())
    clips = clips.with_columns(pl.col("split").str.to_lowercase(), gender=stated.cast(pl.String))
    return clips.with_columns(gender=agreed.over("spk_id"))


def read_manifest(path: Path, required: tuple[str, ...] = ("wav", "spk_id")) -> pl.DataFrame:
    """Read a manifest, or any table of clips. Relative paths start at the table's folder."""
    optional = [*COLUMNS, *FURTHER_COLUMNS, "end"]
    clips = read_table(path, required, optional, aliases=ALIASES, keep_others=True)
    if "ID" not in clips.columns:
        if "wav" not in clips.columns:
            raise UserError(f"{path} needs a column named ID or wav.")
        clips = clips.with_columns(ID="wav")
    refuse_empty(path, clips, "ID", *required)
    clips = _spans_in_samples(path, parse_numbers(path, clips, "duration", "start", "stop", "end"))
    if "language" in clips.columns:
        language = pl.col("language")
        is_respelt = language != language.first().over(language.str.to_lowercase())
        refuse_rows(path, clips, is_respelt, "an earlier row has other capitals in", "language")
    if "wav" in clips.columns:
        clips = clips.with_columns(wav=under(path.parent, pl.col("wav")))
    return as_manifest(clips, path)


def _spans_in_samples(path: Path, clips: pl.DataFrame) -> pl.DataFrame:
    bounds = {"start", "stop", "end"} & set(clips.columns)
    if not bounds:
        return clips
    if bounds == {"start", "end"}:
        in_samples = (pl.col("start", "end") * SAMPLE_RATE).round()
        clips = clips.with_columns(in_samples).rename({"end": "stop"})
    elif bounds != {"start", "stop"}:
        raise UserError(f"{path}: give start and stop in samples, or start and end in seconds.")
    start, stop = pl.col("start"), pl.col("stop")
    problem = "start and stop count samples; for seconds, name the columns start and end"
    refuse_rows(path, clips, (start % 1 != 0) | (stop % 1 != 0), problem)
    refuse_rows(path, clips, (start < 0) | (stop <= start), "the clip ends before it starts")
    return clips


def under(folder: Path, paths: pl.Expr) -> pl.Expr:
    """Paths made absolute, starting from `folder`."""
    paths = paths.str.replace_all("\\", "/", literal=True)
    joined = pl.lit(f"{folder.resolve()}/") + paths
    return pl.when(paths.str.starts_with("/")).then(paths).otherwise(joined)


def write_manifest(path: Path, clips: pl.DataFrame) -> None:
    unused = [name for name in FURTHER_COLUMNS if clips[name].null_count() == len(clips)]
    with atomic(path) as partial:
        clips.drop(unused).write_csv(partial)


def is_listing(path: Path) -> bool:
    """Whether a path is a list of clips, for `read_manifest`, rather than audio."""
    suffixes = (".csv", ".tsv", ".json", ".jsonl", ".scp", ".list", ".lst", ".txt", ".gz")
    return path.suffix.lower() in suffixes and not is_audio(path)

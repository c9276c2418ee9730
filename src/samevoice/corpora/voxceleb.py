"""VoxCeleb 1 and 2 as they unpack: `.../SPEAKER/VIDEO/00001.wav` or `.m4a`, at any depth."""

import logging
from pathlib import Path

import polars as pl

from samevoice.corpora.corpus import Corpus
from samevoice.corpora.files import audio_tree, files_near_top
from samevoice.errors import UserError
from samevoice.io.tables import read_table
from samevoice.manifest import as_manifest

logger = logging.getLogger(__name__)

# The O, E and H lists, each by its cleaned names and its original one.
LIST_O = ("veri_test2", "voxceleb1_test_v2", "veri_test")
LISTS_E_AND_H = (("list_test_all2", "list_test_all"), ("list_test_hard2", "list_test_hard"))
BELOW_TEST_FOLDER = r"(?i)(^|[/_-])test([_-][^/]*)?/(.*/)?[^/]+/[^/]+/[^/]+$"


def read(folder: Path, _languages: object) -> Corpus:
    parts = pl.col("parts")
    files = audio_tree(folder, 3, "SPEAKER/VIDEO/clip").with_columns(
        ID=parts.list.tail(3).list.join("/"),
        spk_id=parts.list.get(-3),
        in_test=pl.col("ID").str.contains(BELOW_TEST_FOLDER),
    )
    _refuse_other_layouts(folder, files)
    nearby = {path.name.lower(): path for path in reversed(files_near_top(folder))}
    files = files.join(_read_meta(nearby), "spk_id", "left", maintain_order="left")
    in_test = pl.col("in_test").any().over("spk_id") | pl.col("set").eq_missing("test")
    # A clip converted to wav beside its m4a is one clip.
    stem = pl.col("ID").str.replace(r"\.[^.]*$", "")
    files = files.with_columns(in_test=in_test).filter(stem.is_first_distinct())

    # The paper trains on VoxCeleb2 dev and keeps all of VoxCeleb1 for testing.
    in_vox1 = pl.col("spk_id").str.contains(r"^id1\d{4}$")
    has_vox2 = files.select((~in_vox1 & ~pl.col("in_test")).any()).item()
    held_back = pl.col("in_test") | (in_vox1 & has_vox2)
    split = pl.when(held_back).then(pl.lit("test")).otherwise(pl.lit("train"))
    clips = files.with_columns(split=split).drop("parts", "in_test", "set")
    return Corpus(as_manifest(clips, folder), _trial_lists(nearby, has_vox2))


def _refuse_other_layouts(folder: Path, files: pl.DataFrame) -> None:
    # In another layout the third part from the end is not a speaker, and speakers would leak.
    strangers = files.filter(~pl.col("spk_id").str.contains(r"^id\d+$"))
    if not strangers.is_empty():
        raise UserError(
            f"{strangers['wav'][0]} does not fit VoxCeleb's layout, id00012/VIDEO/00001.m4a. Keep "
            f"other audio out of {folder}, or set `corpus` to kaldi, folders, csv, commonvoice or "
            "tidyvoice."
        )


def _trial_lists(nearby: dict[str, Path], has_vox2: bool) -> dict[str, Path]:
    lists = {}
    for names in (LIST_O, *LISTS_E_AND_H):
        name = next((name for name in names if f"{name}.txt" in nearby), None)
        if name and (has_vox2 or names == LIST_O):
            lists[name] = nearby[f"{name}.txt"]
        elif name:
            logger.info("Leaving out %s: it tests on VoxCeleb1 dev, the only training data.", name)
    return lists


def _read_meta(nearby: dict[str, Path]) -> pl.DataFrame:
    """Each speaker's gender and set, which the folders need not show."""
    aliases = {"VoxCeleb1 ID": "spk_id", "VoxCeleb2 ID": "spk_id"}
    tables = [pl.DataFrame(schema=dict.fromkeys(("spk_id", "gender", "set"), pl.String))]
    for name in {"vox1_meta.csv", "vox2_meta.csv"} & set(nearby):
        tables.append(read_table(nearby[name], ("spk_id", "gender"), ("set",), aliases=aliases))
    meta = pl.concat(tables, how="diagonal").unique("spk_id")
    return meta.select("spk_id", "gender", pl.col("set").str.to_lowercase())

"""VoxCeleb 1 and 2 as they unpack: `.../SPEAKER/VIDEO/00001.wav` or `.m4a`, at any depth."""

import logging
from pathlib import Path

import polars as pl

from samevoice.corpora.corpus import Corpus, audio_tree, files_near_top
from samevoice.errors import UserError
from samevoice.manifest import as_manifest
from samevoice.tables import read_table

logger = logging.getLogger(__name__)

# The O, E and H lists, each by its cleaned name and its original one.
LIST_O = ("veri_test2", "veri_test")
LISTS_E_AND_H = (("list_test_all2", "list_test_all"), ("list_test_hard2", "list_test_hard"))


def read(folder: Path) -> Corpus:
    parts = pl.col("parts")
    files = audio_tree(folder, 3, "SPEAKER/VIDEO/clip").with_columns(
        ID=parts.list.tail(3).list.join("/"),
        spk_id=parts.list.get(-3),
        in_test=pl.col("ID").str.contains(
            r"(?i)(^|[/_-])test([_-][^/]*)?/(.*/)?[^/]+/[^/]+/[^/]+$"
        ),
    )
    _refuse_other_layouts(folder, files)
    # A clip converted to wav beside its m4a is one clip.
    stem = pl.col("ID").str.replace(r"\.[^.]*$", "")
    files = files.with_columns(pl.col("in_test").any().over("spk_id")).filter(
        stem.is_first_distinct()
    )

    # The paper trains on VoxCeleb2 dev and keeps all of VoxCeleb1 for testing.
    in_vox1 = pl.col("spk_id").str.contains(r"^id1\d{4}$")
    has_vox2 = files.select((~in_vox1 & ~pl.col("in_test")).any()).item()
    held_back = pl.col("in_test") | (in_vox1 & has_vox2)
    files = files.with_columns(
        split=pl.when(held_back).then(pl.lit("test")).otherwise(pl.lit("train"))
    )

    nearby = {path.name.lower(): path for path in reversed(files_near_top(folder))}
    clips = _with_genders(files.drop("parts", "in_test"), nearby)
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


def _with_genders(clips: pl.DataFrame, nearby: dict[str, Path]) -> pl.DataFrame:
    aliases = {"VoxCeleb1 ID": "spk_id", "VoxCeleb2 ID": "spk_id"}
    tables = [
        read_table(nearby[name], ("spk_id", "gender"), aliases=aliases).select("spk_id", "gender")
        for name in ("vox1_meta.csv", "vox2_meta.csv")
        if name in nearby
    ]
    if not tables:
        return clips
    return clips.join(pl.concat(tables).unique("spk_id"), "spk_id", "left", maintain_order="left")

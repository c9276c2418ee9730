"""The files of a study and of its analyses alone, and what becomes of outdated ones."""

import logging
from contextlib import suppress
from itertools import count
from pathlib import Path

from samevoice import __version__
from samevoice.errors import Damaged
from samevoice.io.outputs import Outputs
from samevoice.io.storage import fingerprint, read_record, write_record
from samevoice.study import ANALYSES

logger = logging.getLogger(__name__)

RECORD = "study.json"


def _files_of(*analyses: str) -> tuple[str, ...]:
    kinds = ("json", "html", "png", "pdf")
    tables = {"cltm": ("cltm.csv", "cltm.tex"), "shift": ("shift.tex",)}
    return (
        *(f"{name}.{kind}" for name in analyses for kind in kinds),
        *(table for name in analyses for table in tables.get(name, ())),
    )


STUDY_OUTPUTS = Outputs(
    "study",
    results=(
        *_files_of(*ANALYSES),
        *("cltm-*.png", "cltm-*.pdf", "runs.csv", "left_out.json"),
        *("report.html", "hyperparams.yaml"),
    ),
    work=(RECORD, "cells", "inputs", "lists", "failed", "jobs", "rejected*.csv"),
    witness="inputs/*/clips.parquet",
)
RUNS_OUTPUTS = Outputs("cltm", _files_of("cltm"))
ONE_MODEL_OUTPUTS = Outputs(
    "bilingual",
    (*_files_of("bilingual", "shift"), "left_out.json", "projection.npz", "lists/trials-*.txt"),
)


def evens_genders(folder: Path) -> bool:
    """A study keeps the rule by which its first lists were drawn."""
    return read_record(folder / RECORD)["evens_genders"] if (folder / RECORD).exists() else True


def set_aside_outdated(folder: Path, outputs: Outputs, *basis: object) -> None:
    """Within a claim, move results that rest on another `basis` to `earlier/NUMBER`.

    A study's lists go with its results.
    """
    record, stamp = folder / f".{outputs.job}-basis.json", fingerprint(__version__, *basis)
    with suppress(FileNotFoundError, Damaged):
        if read_record(record).get("basis") == stamp:
            return
    outdated = [path for pattern in outputs.results for path in folder.glob(pattern)]
    if "lists" in outputs.work:
        outdated += folder.glob("lists/*")
    if outdated:
        places = (folder / "earlier" / str(number) for number in count(1))
        place = next(place for place in places if not place.exists())
        for path in outdated:
            moved = place / path.relative_to(folder)
            moved.parent.mkdir(parents=True, exist_ok=True)
            path.rename(moved)
        logger.info("The results that were here are outdated, and have moved to %s.", place)
    write_record(record, {"basis": stamp})

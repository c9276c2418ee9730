"""The files of a study and of its analyses alone."""

from pathlib import Path

from samevoice.io.outputs import Outputs
from samevoice.io.storage import read_record
from samevoice.study import ANALYSES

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

"""The files of a study."""

from pathlib import Path

from samevoice.io.outputs import Outputs
from samevoice.io.storage import read_record
from samevoice.report import files_of
from samevoice.study.analyses import ANALYSES

RECORD = "study.json"
RUNS = "runs.csv"
LISTS = "lists"


def _files_of(*analyses: str) -> tuple[str, ...]:
    return (*files_of(*analyses), *(file for name in analyses for file in ANALYSES[name].files))


def study_outputs() -> Outputs:
    return Outputs(
        "study",
        results=(*_files_of(*ANALYSES), RUNS, "left_out.json", "report.html", "hyperparams.yaml"),
        work=(RECORD, "cells", "inputs", LISTS, "failed", "jobs", "rejected*.csv"),
        witness="inputs/*/clips.parquet",
    )


STUDY_OUTPUTS = study_outputs()
RUNS_OUTPUTS = Outputs("cltm", _files_of("cltm"))


def evens_genders(folder: Path) -> bool:
    """A study keeps the rule by which its first lists were drawn."""
    return read_record(folder / RECORD)["evens_genders"] if (folder / RECORD).exists() else True

"""The name of every file in a study's folder."""

from pathlib import Path

from samevoice.experiment.setup import SAVED_CONFIG
from samevoice.io.outputs import Outputs
from samevoice.io.storage import read_record, safe_name
from samevoice.report import files_of
from samevoice.steps.prepare import REJECTED
from samevoice.study.analyses import ANALYSES

RECORD = "study.json"
REPORT_PAGE, PLAN = "report", "plan"


class CellFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.stamp = root / "cell.json"

    def embeddings(self, test_key: str) -> Path:
        return self.root / f"{test_key}.npz"

    def all_embeddings(self) -> list[Path]:
        return list(self.root.glob(self.embeddings("*").name))


class StudyFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.record = root / RECORD
        self.runs = root / "runs.csv"
        self.rejected = root / REJECTED
        self.cells = root / "cells"
        self.inputs = root / "inputs"
        self.lists = root / "lists"
        self.manifest = self.lists / "manifest.csv"
        self.training_lists = self.lists / "training.csv"
        self.plan = root / PLAN

    def cell(self, key: str) -> CellFolder:
        return CellFolder(self.cells / key)

    def input_tables(self, key: str) -> tuple[Path, Path]:
        """The clips and the sounds that workers read."""
        return self.inputs / key / "clips.parquet", self.inputs / key / "sounds.parquet"

    def trials(self, language: str) -> Path:
        return self.lists / f"trials-{safe_name(language)}.txt"

    def evens_genders(self) -> bool:
        """A study keeps the rule by which its first lists were drawn."""
        return read_record(self.record)["evens_genders"] if self.record.exists() else True


def _files_of(*analyses: str) -> tuple[str, ...]:
    return (*files_of(*analyses), *(file for name in analyses for file in ANALYSES[name].files))


def study_outputs() -> Outputs:
    at = StudyFolder(Path())
    results = [*_files_of(*ANALYSES), at.runs, "left_out.json", f"{REPORT_PAGE}.html", SAVED_CONFIG]
    work = [at.record, at.cells, at.inputs, at.lists, "failed", "jobs", "rejected*.csv"]
    witness, _ = at.input_tables("*")
    return Outputs("study", tuple(map(str, results)), tuple(map(str, work)), str(witness))


STUDY_OUTPUTS = study_outputs()
RUNS_OUTPUTS = Outputs("cltm", _files_of("cltm"))
PLAN_OUTPUTS = Outputs(PLAN, (*files_of(PLAN), StudyFolder(Path()).runs.name))

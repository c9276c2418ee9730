"""A run's prepared data, as the later stages read it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from samevoice.config.settings import DataSettings
from samevoice.errors import UserError
from samevoice.io.storage import read_record
from samevoice.io.tables import read_parquet
from samevoice.run.folder import SPLITS, RunFolder
from samevoice.trials import Trials, read_trials


@dataclass(frozen=True)
class RunData:
    """`record` holds the settings, counts and fingerprints of the prepare stage."""

    folder: RunFolder
    record: dict[str, Any]

    @classmethod
    def read(cls, root: Path) -> "RunData":
        folder = RunFolder(root)
        if not folder.data_stamp.exists():
            raise UserError(f"{root} has no prepared data. Start from --stage prepare.")
        return cls(folder, read_record(folder.data_stamp))

    def table(self, name: str) -> pl.DataFrame:
        """`train`, `valid`, `test` or `sounds`, with each clip's place in the packed audio."""
        return read_parquet(self.folder.table(name))

    def clips(self) -> pl.DataFrame:
        """The clips of all three parts."""
        return pl.concat((self.table(split) for split in SPLITS), how="diagonal_relaxed")

    def validation_trials(self) -> Trials | None:
        has_speakers = self.record["counts"]["valid"]["speakers"] > 0
        return read_trials(self.folder.valid_trials) if has_speakers else None

    @property
    def list_names(self) -> list[str]:
        return list(self.record["trials"])

    def test_trials(self, name: str) -> Trials:
        return read_trials(self.folder.trials(name))

    def scores_path(self, name: str) -> Path:
        return self.folder.scores(name, is_first_list=name == self.list_names[0])

    @property
    def settings(self) -> dict[str, Any]:
        """A key that is newer than the run had its default."""
        return DataSettings().model_dump() | self.record["settings"]

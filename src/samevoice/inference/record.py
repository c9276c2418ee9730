"""A model's `model.json`, as far as it can be used without torch."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from samevoice.errors import Damaged
from samevoice.inference.loading import RECORD
from samevoice.inference.threshold import Conditions, Threshold
from samevoice.io.storage import fingerprint, read_record, write_record

WEIGHTS = "embedding_model.ckpt"
GRAPH, QUANTISED_GRAPH = "model.onnx", "model.int8.onnx"
SEAL = "exported"


@dataclass(frozen=True)
class Seal:
    """Ties an export's graphs to its model: the fingerprints of its `weights` and of its
    `settings`, and the SHA-256 of each file."""

    weights: str
    settings: str
    checksums: dict[str, str]

    @classmethod
    def of(cls, record: dict[str, Any], folder: Path) -> "Seal | None":
        """None for a folder without graphs, and for exports of the first release."""
        try:
            return cls(**record[SEAL]) if SEAL in record else None
        except TypeError as error:
            raise Damaged(f"{folder / RECORD} is damaged ({error}).") from error

    def require_graph(self, path: Path) -> None:
        """A graph may have been renamed, though not to the name of another."""
        known = self.checksums
        if _checksum(path) not in ([known[path.name]] if path.name in known else known.values()):
            raise Damaged(
                f"{path} is damaged, or is not the graph that was exported with the {RECORD} "
                "beside it. Copy it again from its source, or move it out of this folder."
            )

    def has_settings_of(self, record: dict[str, Any]) -> bool:
        return self.settings == _settings_fingerprint(record)

    def has_weights_of(self, folder: Path) -> bool:
        path = folder / WEIGHTS
        return path.is_file() and _checksum(path) == self.checksums.get(WEIGHTS)


def write_seal(folder: Path, graphs: Iterable[str], weights_fingerprint: str) -> None:
    record = read_record(folder / RECORD)
    checksums = {name: _checksum(folder / name) for name in (WEIGHTS, *graphs)}
    seal = Seal(weights_fingerprint, _settings_fingerprint(record), checksums)
    write_record(folder / RECORD, record | {SEAL: vars(seal)})


def stored_threshold(value: float | None, about: dict[str, Any]) -> Threshold | None:
    if value is None:
        return None
    conditions = Conditions(**about.get("threshold_conditions", {}))
    return Threshold(value, about.get("threshold_source"), conditions)


def _settings_fingerprint(record: dict[str, Any]) -> str:
    return fingerprint([record.get(key) for key in ("network", "sources", "options")])


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

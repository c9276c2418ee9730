"""Who may write where: no job replaces a user's file, or another system's results.

Each output folder keeps a ledger of what samevoice wrote there, and for which system.
"""

import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from samevoice.config.layouts import corpus_root
from samevoice.errors import UserError, some_of
from samevoice.io.stamps import differences
from samevoice.io.storage import locked, read_record, write_record

LEDGER = ".samevoice.json"
CHECKSUM_BLOCK = 1 << 22

System = dict[str, Any]


@dataclass(frozen=True)
class Outputs:
    """What a job writes into its folder, as glob patterns of files and folders.

    `results` belong to one system, and a file that someone has edited is no longer one of them.
    `work`, such as logs and cells, serves any system. A folder without a ledger counts as the
    job's own if it holds the `witness`, a record that nothing else writes.
    """

    job: str
    results: tuple[str, ...]
    work: tuple[str, ...] = ()
    witness: str | None = None


@contextmanager
def claimed(folder: Path, outputs: Outputs, system: System | None = None) -> Iterator[None]:
    """Lock `folder`, unless writing `outputs` there would lose something.

    `system` is JSON that says whose results these are, in terms that suit a message.
    """
    claim = asdict(outputs) | {"system": system or {}}
    with locked(folder):
        if (folder / LEDGER).exists():
            entries = _read_ledger(folder)
        elif outputs.witness and any(folder.glob(outputs.witness)):
            entries = _entries(folder, claim)
        else:
            entries = {}
        for name, found in _entries(folder, claim).items():
            _refuse_to_lose(folder / name, entries.get(name), found)
        # If the job is killed, the open claim tells the next one whose the new files are.
        write_record(folder / LEDGER, {"entries": entries, "open_claim": claim})
        try:
            yield
        finally:
            if entries := entries | _entries(folder, claim):
                write_record(folder / LEDGER, {"entries": entries})
            else:
                (folder / LEDGER).unlink()


def is_claimed(path: Path) -> bool:
    """Whether a job keeps `path` among its own outputs."""
    path = path.resolve()
    folders = (folder for folder in path.parents if (folder / LEDGER).exists())
    entries = (folder / name for folder in folders for name in _read_ledger(folder))
    return any(path.is_relative_to(entry) for entry in entries)


@contextmanager
def workspace_for(out: Path) -> Iterator[Path]:
    """A locked, hidden folder beside `out`. It stays after a failure, for a job to continue in."""
    folder = out.resolve().with_name(f".making-{out.resolve().name}")
    with locked(folder):
        yield folder
        shutil.rmtree(folder, ignore_errors=True)


def as_seen_from(folder: Path, source: Path) -> str:
    """An input's name in a `system`. It stays the same when both are moved together."""
    return os.path.relpath(source.resolve(), folder.resolve())


def refuse_inside(output: Path, *corpora: Path) -> None:
    for corpus in map(corpus_root, corpora):
        if output.resolve().is_relative_to(corpus.resolve()):
            raise UserError(
                f"{output} lies inside {corpus}, and samevoice never writes into a corpus. "
                "Choose an output folder elsewhere."
            )


def _read_ledger(folder: Path) -> dict[str, Any]:
    ledger = read_record(folder / LEDGER)
    left_open = _entries(folder, ledger["open_claim"]) if "open_claim" in ledger else {}
    return ledger["entries"] | left_open


def _entries(folder: Path, claim: dict[str, Any]) -> dict[str, Any]:
    """What the folder holds of a claim's outputs, as the ledger would list it."""
    entries = {path: {"job": claim["job"]} for path in _matches(folder, claim["work"])}
    for path in _matches(folder, claim["results"]):
        entries[path] = {"job": claim["job"], "system": claim["system"], "crc": _checksum(path)}
    return {path.relative_to(folder).as_posix(): entry for path, entry in entries.items()}


def _matches(folder: Path, patterns: Iterable[str]) -> list[Path]:
    """Empty files and folders are left out, since they have nothing to lose."""
    paths = sorted({path for pattern in patterns for path in folder.glob(pattern)})
    return [path for path in paths if not _is_empty(path)]


def _is_empty(path: Path) -> bool:
    return not any(path.iterdir()) if path.is_dir() else path.stat().st_size == 0


def _checksum(path: Path) -> int | None:
    if path.is_dir():
        return None
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(CHECKSUM_BLOCK):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _refuse_to_lose(path: Path, recorded: dict[str, Any] | None, found: dict[str, Any]) -> None:
    if recorded is None:
        problem = "is there already, and samevoice has no record of writing it"
    elif recorded["job"] != found["job"]:
        problem = f"was written by `samevoice {recorded['job']}`"
    elif changed := list(differences(recorded.get("system"), found.get("system"))):
        problem = f"belongs to another system ({some_of(changed)})"
    elif recorded.get("crc") != found.get("crc"):
        problem = "has been edited or damaged since samevoice wrote it"
    else:
        return
    raise UserError(f"{path} {problem}. Choose another output folder, or move it away first.")

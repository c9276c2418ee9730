"""Writes that a kill cannot leave half done, and the stamps that tell when to reuse them."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from samevoice.errors import Damaged, UserError

FORMAT_VERSION = 1
LOCK = ".lock"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name, which becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{path.name}")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_record(path: Path, content: dict[str, Any]) -> None:
    """Write JSON that a later release must be able to open."""
    write_json(path, {"format_version": FORMAT_VERSION, **content})


def read_record(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        check_version(content.pop("format_version"), path)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Damaged(f"{path} is damaged, or samevoice did not write it ({error}).") from error
    return content


def check_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade samevoice."
        )


def fingerprint(*parts: object) -> str:
    """A short name for JSON-like values that is the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder for this process. The system lets go of it however the process ends.

    A folder that was made for nothing but the lock is removed again.
    """
    import filelock

    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(
            f"Another samevoice process is using {folder}. Wait for it, or choose another folder."
        ) from None
    try:
        yield
    finally:
        if is_new and list(folder.glob("*")) == [folder / LOCK]:
            shutil.rmtree(folder, ignore_errors=True)
        lock.release()


def safe_name(text: str) -> str:
    """Text from a corpus as one harmless part of a path.

    >>> safe_name("../zh-CN")
    '%2E%2E%2Fzh-CN'
    """
    return quote(text, safe="").replace(".", "%2E")

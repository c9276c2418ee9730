"""Save tensors whole or not at all, and load them without running anything."""

import hashlib
import io
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from samevoice.errors import Damaged, UserError
from samevoice.io.storage import atomic

Weights = dict[str, torch.Tensor]

UNREADABLE = (RuntimeError, EOFError, LookupError, ValueError)


def save_tensors(path: Path, content: Mapping[str, Any]) -> None:
    # Written through a buffer, a full disk is a plain OSError and the bytes ignore the file name.
    buffer = io.BytesIO()
    torch.save(content, buffer)
    with atomic(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def load_tensors(path: Path) -> dict[str, Any]:
    try:
        _verify_checksums(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, zipfile.BadZipFile, *UNREADABLE) as error:
        raise Damaged(
            f"{path} is damaged, or holds more than tensors. samevoice does not run pickled code. "
            "Copy it again from its source, or remove it and train again."
        ) from error


def _verify_checksums(path: Path) -> None:
    """torch stores a checksum with each tensor, and never looks at it."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if member := archive.testzip():
                raise zipfile.BadZipFile(member)


def weights_of(module: torch.nn.Module) -> Weights:
    return {name: value.to("cpu", copy=True) for name, value in module.state_dict().items()}


def load_into(module: torch.nn.Module, weights: Weights, source: object) -> None:
    try:
        module.load_state_dict(weights)
    except (RuntimeError, TypeError) as error:
        raise UserError(f"The weights of {source} do not fit: {str(error)[:400]}") from error


def weights_fingerprint(module: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for value in module.state_dict().values():
        digest.update(value.cpu().contiguous().numpy().data)
    return digest.hexdigest()[:20]

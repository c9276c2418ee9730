"""ONNX Runtime's sessions, without torch."""

import hashlib
import re
from pathlib import Path
from typing import Any

from samevoice.errors import UserError
from samevoice.io.storage import fingerprint

# How protobuf spells the key and the length of the name of a file of external weights.
EXTERNAL_FILE = re.compile(rb"\n\x08location\x12([\x01-\x7f])")
ONLY_FATAL_ERRORS = 4


def open_session(path: Path, threads: int = 1) -> Any:
    """A session on the CPU. Several Python threads may call its `run` at once."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = ONLY_FATAL_ERRORS  # The others are raised as well as logged.
    try:
        return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        raise UserError(
            f"ONNX Runtime cannot open {path} ({str(error).strip()}). Check that it was copied "
            "whole, with any file of weights that lay beside it."
        ) from error


def graph_fingerprint(path: Path) -> str:
    """Of the file, and of the files of weights that it names."""
    content = path.read_bytes()
    found = EXTERNAL_FILE.finditer(content)
    names = {content[each.end() : each.end() + ord(each[1])] for each in found}
    digests = [hashlib.sha256(content).hexdigest()]
    for name in sorted(names):
        if (weights := path.parent / name.decode(errors="replace")).is_file():
            with weights.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return fingerprint(digests)

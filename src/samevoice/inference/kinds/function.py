"""`file.py:function` or `module:function`: 16 kHz mono float32 samples in, one vector out."""

import contextlib
import functools
import hashlib
import importlib
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from samevoice.errors import UserError, suggestion
from samevoice.inference.clip_by_clip import ClipByClip, as_vector
from samevoice.inference.encoder import Encoder
from samevoice.inference.loading import Request
from samevoice.io.audio import SAMPLE_RATE, Signal
from samevoice.io.storage import fingerprint
from samevoice.vectors import unit

FORM = re.compile(r"(?P<source>.+\.py|\w[\w.]*):(?P<function>\w[\w.]*)")


def recognises(request: Request) -> bool:
    return request.path.suffix == ".py" or FORM.fullmatch(request.name) is not None


def load(request: Request) -> Encoder:
    name = request.name
    if (parts := FORM.fullmatch(name)) is None:
        raise UserError(f"Name the function that embeds a clip, as in {name}:embed.")
    source = parts["source"]
    is_file = source.endswith(".py")
    module = _run_file(Path(source).expanduser()) if is_file else _import(source)
    function = _find(module, parts["function"], source)
    file = getattr(module, "__file__", None)
    code = hashlib.sha256(Path(file).read_bytes() if file else b"").hexdigest()
    request.warn_of_unused_hardware("the function chooses its own")

    def call(wave: Signal) -> Any:
        with _blaming(f"{name} failed on a clip of {len(wave) / SAMPLE_RATE:.2f} s"):
            return function(wave)

    @functools.cache
    def identity() -> str:
        return fingerprint(code, parts["function"], _behaviour(call, name))

    return ClipByClip(name, call, identity, keeps_level=True)


def _run_file(path: Path) -> ModuleType:
    """Afresh, and with its neighbours importable, as when Python runs a script."""
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    path = path.absolute()
    module = ModuleType(f"model_{fingerprint(str(path))}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    _make_importable(path.parent)
    with _blaming(f"{path} could not be run"):
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _import(name: str) -> ModuleType:
    _make_importable(Path.cwd())
    with _blaming(f"The module {name} could not be imported"):
        return importlib.import_module(name)


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # Last, so that no file there hides a library.
    importlib.invalidate_caches()


def _find(module: ModuleType, name: str, source: str) -> Callable[[Signal], Any]:
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            raise UserError(f"{source} has no function {name}.{suggestion(part, dir(found))}")
        found = getattr(found, part)
    if not callable(found):
        raise UserError(
            f"{name} in {source} is not a function, but of type {type(found).__name__}."
        )
    return found


@contextlib.contextmanager
def _blaming(what: str) -> Iterator[None]:
    """Turn an error in the user's code into a message with its line. Prints go to stderr."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        plumbing = (__file__, importlib.__file__, "<frozen")
        theirs = [frame for frame in frames if not frame.filename.startswith(plumbing)]
        own_file = [frame for frame in theirs if frame.filename == theirs[0].filename]
        place = f" ({own_file[-1].filename}, line {own_file[-1].lineno})" if theirs else ""
        raise UserError(f"{what}: {type(error).__name__}: {error}{place}.") from error


def _behaviour(call: Callable[[Signal], Any], name: str) -> list[Any] | None:
    """Its output for a fixed sound, which shows a change of weights or of imported code.

    It is rounded coarsely, so that another machine's arithmetic seldom shows.
    """
    time = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE
    pulses = (120 * time + 15 * time**2) % 1 - 0.5
    hiss = np.random.RandomState(0).standard_normal(len(time))
    probe = 0.5 * pulses * np.sin(3 * np.pi * time) ** 2 + 0.005 * hiss
    try:
        vector = np.nan_to_num(as_vector(call(probe.astype(np.float32)), name))
    except UserError:  # It may accept nothing but speech.
        return None
    return [np.rint(100 * unit(vector)).astype(int).tolist(), f"{np.linalg.norm(vector):.2e}"]

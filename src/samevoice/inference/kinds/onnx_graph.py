"""Another toolkit's ONNX file, or a folder that holds just one. Each core runs its own clip."""

import functools
import logging
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from samevoice.errors import UserError, some_of
from samevoice.inference.clip_by_clip import (
    ClipByClip,
    as_vector,
    mean_of,
    repeating_if_short,
)
from samevoice.inference.encoder import Encoder
from samevoice.inference.graph import graph_fingerprint, open_session
from samevoice.inference.graph_ports import Ports
from samevoice.inference.loading import Request
from samevoice.io.audio import Signal
from samevoice.io.storage import fingerprint
from samevoice.vectors import Vectors

logger = logging.getLogger(__name__)

OPTIONS = ("front_end", "output")
LONGEST_SECONDS = 160


def recognises(request: Request) -> bool:
    return bool(_graphs(request.path))


def load(request: Request) -> Encoder:
    path, *others = graphs = _graphs(request.path)
    if others:
        names = some_of(graph.name for graph in graphs)
        raise UserError(f"{request.name} holds several graphs ({names}). Name one, as in {path}.")
    session = open_session(path)
    try:
        ports = Ports.of(session, path, request.options)
    except ValueError as error:
        takes = ", ".join(f"{port.name} {port.shape}" for port in session.get_inputs())
        raise UserError(f"{path} is not understood. It takes {takes}. {error}.") from error
    logger.info("%s is given %s.", path.name, ports.front_end)
    request.warn_of_unused_hardware("ONNX Runtime runs it on the CPU, as it was saved")

    @functools.cache
    def identity() -> str:
        return fingerprint(graph_fingerprint(path), asdict(ports.front_end), ports.output)

    graph = repeating_if_short(Graph(request.name, session, ports), request.name)
    return ClipByClip(
        request.name, graph, identity, LONGEST_SECONDS, is_threaded=True, keeps_level=True
    )


@dataclass(frozen=True)
class Graph:
    """From 16 kHz samples to a vector."""

    name: str
    session: Any
    ports: Ports

    def __call__(self, wave: Signal) -> Vectors:
        """A graph of fixed length sees windows that cover the clip, or the clip repeated."""
        features = self.ports.front_end(wave)
        frames = self.ports.fixed_frames or len(features)
        if len(features) < frames:
            features = np.resize(features, (frames, features.shape[1]))
        count = math.ceil(len(features) / frames)
        starts = np.linspace(0, len(features) - frames, count, dtype=int)
        return mean_of([self._run(features[start : start + frames]) for start in starts])

    def _run(self, features: Signal) -> Vectors:
        feed = self.ports.feed(features)
        try:
            (output,) = self.session.run([self.ports.output], feed)
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise UserError(
                f"{self.name} fails on an input of shape {feed[self.ports.audio.name].shape}. "
                f"Export it again for any length. ({str(error).strip()})"
            ) from error
        return as_vector(output[0] if self.ports.batch > 1 else output, self.name)


def _graphs(path: Path) -> list[Path]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file for file in files if file.suffix.lower() == ".onnx" and file.is_file()]

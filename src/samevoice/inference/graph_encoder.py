"""An export's ONNX graph as an `Encoder` that embeds as its model does, without torch."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from samevoice.inference.clip_by_clip import ClipByClip
from samevoice.inference.encoder import Encoder
from samevoice.inference.pieces import Pieces
from samevoice.inference.record import stored_threshold
from samevoice.inference.threshold import Threshold
from samevoice.inference.trimming import FIRST_RULE
from samevoice.io.audio import SAMPLE_RATE, Samples, Signal
from samevoice.vectors import Vectors

INPUT, OUTPUT = "waveform", "embedding"
# Beyond about this much audio, a GPU or bf16 wins back the time that importing torch takes.
MOST_SAMPLES_FOR_THE_GRAPH = 300 * SAMPLE_RATE


def graph_encoder(
    path: Path, session: Any, record: dict[str, Any], fingerprint: Callable[[], str]
) -> Encoder:
    """`record` is the model's, with all its options. Each core runs its own clip."""
    options, trim_rule = record["options"], record.get("trim_rule", FIRST_RULE)

    def embed_piece(piece: Signal) -> list[Vectors]:
        versions = (_at_speed(piece, speed) for speed in options["embedding_speeds"])
        return [session.run([OUTPUT], {INPUT: wave[None]})[0][0] for wave in versions]

    def embed_clip(wave: Signal) -> Vectors:
        pieces = Pieces.cut([wave], options["max_clip_seconds"], options["trim_db"], trim_rule)
        return pieces.join(np.array([embed_piece(piece) for piece in pieces.samples]))[0]

    threshold = stored_threshold(record.get("threshold"), record.get("about", {}))
    return ClipByClip(str(path), embed_clip, fingerprint, is_threaded=True, threshold=threshold)


def brief_session(path: Path) -> Any:
    """For a sound graph and a little audio, on which optimising it costs more than it saves."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


def _at_speed(wave: Signal, speed: float) -> Signal:
    """Only another speed needs torch, whose resampler is part of the model's result."""
    if speed == 1:
        return wave
    import torch

    from samevoice.augment.speed import change_speed

    return change_speed(torch.from_numpy(wave)[None], speed)[0, : int(len(wave) / speed)].numpy()


@dataclass
class GraphOrNetwork:
    """The graph for a little audio, and the network for much. Each is loaded when it is needed."""

    load_graph: Callable[[], Encoder]
    load_network: Callable[[], Encoder]
    fingerprint: Callable[[], str]
    threshold: Threshold | None
    network: Encoder | None = None

    @functools.cached_property
    def graph(self) -> Encoder:
        return self.load_graph()

    def embed(self, clips: Sequence[Samples], bar: tqdm | None = None) -> Vectors:
        if self.network is None and sum(map(len, clips)) > MOST_SAMPLES_FOR_THE_GRAPH:
            self.network = self.load_network()
        return (self.network or self.graph).embed(clips, bar)

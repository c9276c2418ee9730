"""What another toolkit's graph takes and gives, from its names, shapes and metadata.

A wrong front end gives plausible, poor numbers, so anything in doubt raises ValueError.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from samevoice.inference.front_ends import NORMALISATIONS, WINDOWS, FrontEnd
from samevoice.io.audio import FULL_SCALE, SAMPLE_RATE, SHORTEST_SECONDS, Signal

FRONT_ENDS = {
    "wespeaker": FrontEnd("kaldi", FULL_SCALE, "hamming", "global-mean"),
    "3d-speaker": FrontEnd("kaldi", 1, "povey", "global-mean"),
    "nemo": FrontEnd("nemo", 1, "hann", "per_feature"),
    "waveform": FrontEnd("samples", bins=1),
    "normalised-waveform": FrontEnd("samples", bins=1, normalisation="unit-variance"),
}
FLOATS = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
TYPES = FLOATS | {"tensor(int64)": np.int64, "tensor(int32)": np.int32}
CURE = (
    f"If it takes one of {', '.join(FRONT_ENDS)}, say so as in MODEL.onnx:front_end=nemo. "
    "Otherwise call it from a function of your own, and give that as file.py:function"
)


@dataclass(frozen=True)
class Ports:
    """`audio` is the input for the front end's result, and `lengths` those that tell its length."""

    front_end: FrontEnd
    audio: Any
    time_axis: int
    lengths: list[Any]
    output: str

    @classmethod
    def of(cls, session: Any, path: Path, options: dict[str, str]) -> "Ports":
        lengths = list(filter(_tells_length, session.get_inputs()))
        others = [port for port in session.get_inputs() if not _tells_length(port)]
        if len(others) != 1 or others[0].type not in FLOATS:
            raise ValueError(f"That is not one input of audio, with at most its length. {CURE}")
        audio, metadata = others[0], session.get_modelmeta().custom_metadata_map
        time_axis, bins = _layout(audio, metadata)
        name = options.get("front_end") or _toolkit(audio, time_axis, bins, metadata, path)
        front_end = _obeying(metadata, FRONT_ENDS[_one_of(FRONT_ENDS, name, "front_end")])
        if (front_end.features == "samples") != (bins == 1):
            raise ValueError(f"That is not the shape of {name}'s input. {CURE}")
        output = _output([port.name for port in session.get_outputs()], options.get("output"))
        return cls(replace(front_end, bins=bins), audio, time_axis, lengths, output)

    @property
    def fixed_frames(self) -> int | None:
        return _fixed(self.audio.shape[self.time_axis])

    @property
    def batch(self) -> int:
        return (_fixed(self.audio.shape[0]) if self.time_axis else None) or 1

    def feed(self, features: Signal) -> dict[str, np.ndarray]:
        """For one clip of (frames, bins), which fills every row of a fixed batch."""
        frames, rank = len(features), len(self.audio.shape)
        row = features if (rank, self.time_axis) == (3, 1) else features.T
        rows = np.stack([row] * self.batch).astype(TYPES[self.audio.type], order="C")
        feed = {self.audio.name: rows if rank == 3 else rows[:, 0] if rank == 2 else rows[0, 0]}
        for port in self.lengths:
            is_mask = len(port.shape) == 2
            shape = (self.batch, frames) if is_mask else (self.batch,)
            # A length in floating point is SpeechBrain's: a share of the batch's longest.
            value = 1 if is_mask or port.type in FLOATS else frames
            feed[port.name] = np.full(shape, value, TYPES[port.type])
        return feed


def _fixed(dimension: int | str | None) -> int | None:
    return dimension if isinstance(dimension, int) and dimension > 0 else None


def _tells_length(port: Any) -> bool:
    is_length = len(port.shape) == 1 and "len" in port.name.lower()
    is_mask = len(port.shape) == 2 and port.name == "attention_mask"
    return port.type in TYPES and (is_length or is_mask)


def _layout(audio: Any, metadata: dict[str, str]) -> tuple[int, int]:
    """The axis of time, and the numbers for each moment: 1 for samples."""
    sizes = [_fixed(dimension) for dimension in audio.shape]
    if len(sizes) in (1, 2):
        layouts = [(len(sizes) - 1, 1)]
    elif len(sizes) == 3:
        layouts = [(3 - axis, size) for axis in (2, 1) if (size := sizes[axis])]
    else:
        layouts = []
    # With both axes fixed, the bins are on the one that has the expected size.
    expected = (1, int(metadata.get("feat_dim", FrontEnd.bins)))
    layouts.sort(key=lambda layout: layout[1] not in expected)
    for time_axis, bins in layouts[:1]:
        if bins > 1 or (sizes[time_axis] or SAMPLE_RATE) >= SHORTEST_SECONDS * SAMPLE_RATE:
            return time_axis, bins
    raise ValueError(f"That is the shape of neither a waveform nor log-mels. {CURE}")


def _toolkit(audio: Any, time_axis: int, bins: int, metadata: dict[str, str], path: Path) -> str:
    framework = metadata.get("framework", "").lower()
    if bins == 1:
        return _as_preprocessed(path) if audio.name == "input_values" else "waveform"
    if framework in FRONT_ENDS:
        return framework
    if framework:
        raise ValueError(f"The features of its framework, {framework}, are not known. {CURE}")
    if bins == int(metadata.get("feat_dim", FrontEnd.bins)):
        if time_axis == 1 and audio.name != "input_features":  # That name is transformers'.
            return "wespeaker" if audio.name == "feats" else "3d-speaker"
        if time_axis == 2 and audio.name == "audio_signal":
            return "nemo"
    raise ValueError(f"Nothing says how these features are computed. {CURE}")


def _as_preprocessed(path: Path) -> str:
    """An export from transformers lies beside its preprocessor's settings, or one folder down."""
    for folder in path.absolute().parents[:2]:
        if (settings := folder / "preprocessor_config.json").is_file():
            normalises = json.loads(settings.read_bytes()).get("do_normalize", True)
            return "normalised-waveform" if normalises else "waveform"
    raise ValueError(f"No preprocessor_config.json beside it says whether to normalise. {CURE}")


def _obeying(metadata: dict[str, str], usual: FrontEnd) -> FrontEnd:
    """With the entries that sherpa-onnx writes."""
    normalisation = metadata.get("feature_normalize_type", usual.normalisation).lower() or "none"
    scales = {"0": FULL_SCALE, "false": FULL_SCALE, "1": 1, "true": 1}
    scale = usual.scale
    if "normalize_samples" in metadata:
        scale = scales[_one_of(scales, metadata["normalize_samples"].lower(), "normalize_samples")]
    return replace(
        usual,
        scale=scale,
        window=_one_of(WINDOWS, metadata.get("window_type", usual.window), "window_type"),
        normalisation=_one_of(NORMALISATIONS, normalisation, "feature_normalize_type"),
        sample_rate=int(metadata.get("sample_rate", usual.sample_rate)),
        window_ms=float(metadata.get("window_size_ms", usual.window_ms)),
        stride_ms=float(metadata.get("window_stride_ms", usual.stride_ms)),
    )


def _output(names: list[str], chosen: str | None) -> str:
    if chosen is not None:
        return _one_of(names, chosen, "output")
    likely = [name for name in names if "emb" in name.lower()]
    likely = likely or [name for name in names if name != "logits"]
    if len(likely) != 1:
        raise ValueError(
            f"It is not clear that any one of its outputs ({', '.join(names)}) is the embedding. "
            f"Name it, as in MODEL.onnx:output={names[-1]}"
        )
    return likely[0]


def _one_of(known: Any, value: str, key: str) -> str:
    if value not in known:
        raise ValueError(f"Its {key} is '{value}', and must be one of {', '.join(known)}")
    return value

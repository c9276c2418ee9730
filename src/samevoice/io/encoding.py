"""Write audio: WAV files, and the lossy copies that codec augmentation trains on."""

import io
import wave
from pathlib import Path

import av

from samevoice.io.audio import SAMPLE_RATE, Recording, Samples, decode, read_clips

CODECS = (("ogg", "libopus", 8_000), ("ogg", "libopus", 16_000), ("mp4", "aac", 16_000))


def write_wav(path: Path, samples: Samples) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, len(samples), "NONE", ""))
        file.writeframes(samples.tobytes())


def encode(samples: Samples, kind: str, codec: str, bits: int, rate: int = SAMPLE_RATE) -> bytes:
    """A file of one kind, such as `ogg` or `mp4`, with `bits` and `rate` samples a second."""
    encoded = io.BytesIO()
    with av.open(encoded, "w", format=kind) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono", bit_rate=bits)
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return encoded.getvalue()


def read_compressed(recording: Recording) -> list[Samples | str]:
    """Like `read_clips`, with each clip passed through a codec that its own sound picks."""
    return [clip if isinstance(clip, str) else _compressed(clip) for clip in read_clips(recording)]


def _compressed(clip: Samples) -> Samples:
    return decode(encode(clip, *CODECS[int(clip.sum()) % len(CODECS)]))

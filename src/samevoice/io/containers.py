"""Open an audio file safely, and ask what it holds without decoding it all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

EXTENSIONS = frozenset(
    {".aac", ".aif", ".aiff", ".amr", ".au", ".caf", ".flac", ".g722", ".m4a", ".mka", ".mp2"}
    | {".mp3", ".mp4", ".oga", ".ogg", ".opus", ".sph", ".w64", ".wav", ".webm", ".wma"}
)
# What corpora keep beside each recording. Opening a million of these would take minutes.
OTHER_EXTENSIONS = frozenset(
    {".csv", ".json", ".jsonl", ".lab", ".list", ".lst", ".md", ".phn", ".rttm", ".scp", ".srt"}
    | {".textgrid", ".tsv", ".txt", ".wrd", ".xml", ".yaml", ".html", ".pdf", ".jpg", ".png"}
    | {".ark", ".ckpt", ".npy", ".npz", ".parquet", ".pt", ".bz2", ".gz", ".tar", ".tgz", ".zip"}
)
# With no protocol allowed, a playlist or a concat script cannot lead to another file or a URL.
OPEN_OPTIONS: dict[str, Any] = {"options": {"protocol_whitelist": "none"}}
if int(av.__version__.split(".")[0]) < 19:  # It would refuse a file whose tags are not UTF-8.
    OPEN_OPTIONS["metadata_errors"] = "ignore"


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as file, av.open(file, "r", **OPEN_OPTIONS) as container:
        yield container


def frames_of(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    """Decode a stream, passing over the bytes that whole files hold and that are no sound."""
    kind = container.format.name
    block = stream.codec_context.block_align if kind == "wav" else 0
    for packet in container.demux(stream):
        if block > 1 and packet.size % block == 1:  # WAV pads odd sizes, and SoX counts the pad.
            if packet.size > 1:
                yield from stream.decode(av.Packet(bytes(packet)[:-1]))
            continue
        try:
            yield from stream.decode(packet)
        except av.error.InvalidDataError:
            is_tag_between_joined_files = kind == "mp3" and b"ID3" in bytes(packet)
            if not is_tag_between_joined_files:
                raise


class Header(NamedTuple):
    rate: int
    channels: int
    seconds: float


def read_header(path: str) -> Header | None:
    """None for a file that cannot be opened, which decoding will report."""
    try:
        if not Path(path).is_file():
            return None
        with opened(Path(path)) as container:
            codec = container.streams.audio[0].codec_context
            seconds = container.duration / av.time_base if container.duration else float("inf")
            return Header(_stated_rate(codec), codec.channels, seconds)
    except (av.FFmpegError, OSError, ValueError, IndexError, AttributeError):
        return None


def _stated_rate(codec: av.AudioCodecContext) -> int:
    # Opus always decodes at 48 kHz here. libsndfile, and so SpeechBrain, obey its header.
    head = codec.extradata or b""
    original = int.from_bytes(head[12:16], "little") if head.startswith(b"OpusHead") else 0
    return original if original in (8_000, 12_000, 16_000, 24_000) else codec.sample_rate


def is_audio(path: str | Path) -> bool:
    """Whether a file is named like audio or, under an unfamiliar name, decodes as audio.

    >>> is_audio("calls/0001.WAV"), is_audio("calls/0001.txt")
    (True, False)
    """
    extension = str(path)[str(path).rfind(".") :].lower()
    if extension in EXTENSIONS or extension in OTHER_EXTENSIONS:
        return extension in EXTENSIONS
    if not Path(path).is_file():
        return False
    try:
        with opened(Path(path)) as container:
            streams = container.streams.audio
            return bool(streams) and next(container.decode(streams[0]), None) is not None
    except (av.FFmpegError, OSError, ValueError):
        return False

"""Open an audio file safely, and ask what it holds without decoding it all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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

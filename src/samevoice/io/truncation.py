"""How long a file says that it is. FFmpeg reads most cut files to their end without a word."""

import os
from pathlib import Path

import av
from av.container import InputContainer

HEAD_BYTES, LONGEST_OGG_PAGE = 8192, 65_307
MATROSKA, MATROSKA_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
# A writer that cannot go back, as into a pipe, leaves a size that no file has.
NO_SIZE_32, NO_SIZE_64 = 0x7FFF0000, 1 << 40
STATE_THEIR_LENGTH = {"aiff", "au", "flac", "m4a", "nistsphere", "tta", "wav", "wv"}


def declared_bytes(path: Path) -> int:
    """The size that the container gives for itself, or 0."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        if head.startswith(b"OggS"):
            at = file.seek(max(0, file.seek(0, os.SEEK_END) - LONGEST_OGG_PAGE))
            return at + _end_of_last_page(file.read())
    if head.startswith((b"RIFF", b"RIFX")):
        size = int.from_bytes(head[4:8], "little" if head.startswith(b"RIFF") else "big")
        return size + 8 if size < NO_SIZE_32 else 0
    size = 0
    if head.startswith(b"riff"):  # Wave64
        size = int.from_bytes(head[16:24], "little")
    elif head.startswith(b"caff") and (at := head.find(b"data")) > 0:
        size = at + 12 + int.from_bytes(head[at + 4 : at + 12])
    elif head.startswith(MATROSKA) and (at := head.find(MATROSKA_SEGMENT + b"\x01")) > 0:
        size = at + 12 + int.from_bytes(head[at + 5 : at + 12])
    return size if size < NO_SIZE_64 else 0


def _end_of_last_page(tail: bytes) -> int:
    at = tail.rfind(b"OggS\0")
    if at < 0:
        return 0
    table = at + 27
    segments = int.from_bytes(tail[table - 1 : table])
    return table + segments + sum(tail[table : table + segments])


def declared_seconds(container: InputContainer, stream: av.AudioStream) -> float:
    """The length that the header states; 0 where FFmpeg only guesses it from the bit rate."""
    seconds = float((stream.duration or 0) * (stream.time_base or 0))
    if container.format.name == "mp3":
        # A Xing header shows in the start time. FFmpeg sets it aside if the file is far larger,
        # as joined files are, and then guesses the length that would just fill the file.
        filled = seconds * (stream.codec_context.bit_rate or 0) / 8
        is_stated = bool(stream.start_time) and filled > (container.size or 0)
    else:
        is_stated = not STATE_THEIR_LENGTH.isdisjoint(container.format.name.split(","))
    return seconds if is_stated else 0.0

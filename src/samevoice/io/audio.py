"""The one place that decodes audio. Everything comes out as 16 kHz mono."""

import io
import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from samevoice.errors import UserError
from samevoice.io.containers import is_audio as is_audio
from samevoice.io.containers import opened

Samples = NDArray[np.int16]
Signal = NDArray[np.float32]  # Full scale is 1.

SAMPLE_RATE = 16_000
FULL_SCALE = 32_768
SHORTEST_SECONDS = 0.1
LONGEST_HOURS = 12
BLOCK_SAMPLES = 1 << 20
# Headers and segment lists are off by up to this much through codec padding and rounding.
SLACK_SECONDS = 0.2
# A glitch stands this many times higher than all but this many samples. Speech stays below 3.
GLITCH_HEIGHT, GLITCH_SAMPLES = 5, 80
# How a reason starts if the fault lies with the machine and may pass, and not with the file.
UNREADABLE = "cannot be read"


class UnusableAudio(Exception):
    """The message is the reason, as it stands in `rejected.csv`."""


class Recording(NamedTuple):
    """A file, and the (start, stop) samples of each clip in it. None stands for its ends."""

    path: str
    spans: Sequence[tuple[int | None, int | None]] = ((None, None),)
    is_response: bool = False


def read_audio(path: str | Path) -> Samples:
    """A whole file, or an error that names it."""
    (clip,) = read_clips(Recording(str(path)))
    if isinstance(clip, str):
        raise UserError(f"{path} cannot be used: {clip}.")
    return clip


def read_clips(recording: Recording) -> list[Samples | str]:
    """Decode a file once. Each span gives its samples, or the reason why it is unusable."""
    try:
        signal = _decode_file(Path(recording.path), first_channel=recording.is_response)
    except UnusableAudio as reason:
        return [str(reason)] * len(recording.spans)
    # A glitch beyond full scale would set the level, and round the speech away.
    if peak_of(signal) > 1 and not recording.is_response:
        signal = without_glitches(signal)
    return [
        "silent" if not isinstance(clip, str) and int(clip.max()) - int(clip.min()) <= 2 else clip
        for clip in _cut(_to_16_bits(signal), recording)
    ]


def read_signals(recording: Recording) -> list[Signal | str]:
    """Like `read_clips`, before anything is rounded to 16 bits."""
    try:
        return _cut(_decode_file(Path(recording.path), recording.is_response), recording)
    except UnusableAudio as reason:
        return [str(reason)] * len(recording.spans)


def _cut(whole: np.ndarray, recording: Recording) -> list[Any]:
    shortest = 1 if recording.is_response else SHORTEST_SECONDS * SAMPLE_RATE
    clips: list[np.ndarray | str] = []
    for start, stop in recording.spans:
        clip = whole[start:stop]
        if (stop or 0) > len(whole) + SLACK_SECONDS * SAMPLE_RATE:
            clips.append(f"the segment ends after the recording ({len(whole) / SAMPLE_RATE:.2f} s)")
        elif len(clip) < shortest:
            clips.append(f"too short ({len(clip) / SAMPLE_RATE:.3f} s)")
        else:
            clips.append(clip)
    return clips


def _decode_file(path: Path, first_channel: bool) -> Signal:
    try:
        if not path.is_file():
            raise UnusableAudio("no such file")
        _refuse_cut_wav(path)
        with opened(path) as container:
            return _decode(container, first_channel)
    except (av.FFmpegError, OSError, MemoryError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error) or "out of memory"
        # The file has been opened once by then, and FFmpeg's decoders say EPERM for any bad data.
        is_bad_data = isinstance(error, av.error.PermissionError)
        may_pass = isinstance(error, OSError | MemoryError) and not is_bad_data
        raise UnusableAudio(
            f"{UNREADABLE if may_pass else 'cannot be decoded'} ({cause})"
        ) from error


def _refuse_cut_wav(path: Path) -> None:
    """FFmpeg reads a cut WAV file to its end without a word, so ask the header."""
    with path.open("rb") as file:
        header = file.read(12)
        size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise UnusableAudio("empty file")
    declared = int.from_bytes(header[4:8], "little")
    written_to_a_pipe = declared >= 0x7FFF0000
    if header.startswith(b"RIFF") and not written_to_a_pipe and declared > size + 64:
        raise UnusableAudio(f"truncated ({size:,} of {declared + 8:,} bytes)")


def _decode(container: av.container.InputContainer, first_channel: bool = False) -> Signal:
    if not container.streams.audio:
        raise UnusableAudio("holds no audio")
    stream = container.streams.audio[0]
    declared = _declared_seconds(container, stream)
    too_long = UnusableAudio(f"longer than {LONGEST_HOURS} hours; split it")
    if declared > LONGEST_HOURS * 3600:
        raise too_long

    blocks = [np.empty(0, np.float32)]
    count = 0
    for frame in _resampled(container.decode(stream)):
        channels = frame.to_ndarray().reshape(frame.samples, -1).T
        heard = channels[:1] if first_channel else channels
        blocks.append(np.asarray(sum(heard) / len(heard), np.float32))
        count += frame.samples
        if count > LONGEST_HOURS * 3600 * SAMPLE_RATE:
            raise too_long
    if count / SAMPLE_RATE < declared - SLACK_SECONDS:
        raise UnusableAudio(f"truncated ({count / SAMPLE_RATE:.2f} of {declared:.2f} s)")
    signal = np.concatenate(blocks)
    if not np.isfinite(peak_of(signal)):
        raise UnusableAudio("holds samples that are not numbers")
    return signal


def _declared_seconds(container: av.container.InputContainer, stream: av.AudioStream) -> float:
    """The length that the header states; 0 where FFmpeg only guesses it from the bit rate."""
    kind = container.format.name
    has_xing_header = kind == "mp3" and bool(stream.start_time)
    is_stated = has_xing_header or kind in ("flac", "wav") or "m4a" in kind
    return float((stream.duration or 0) * (stream.time_base or 0)) if is_stated else 0.0


def _resampled(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Joined files can change their rate or channels midway, so each stretch starts afresh."""
    for (_, channels), stretch in groupby(frames, lambda f: (f.sample_rate, f.layout.nb_channels)):
        # Planar mono is laid out the same, and most decoders give it without a conversion.
        resampler = av.AudioResampler("fltp" if channels == 1 else "flt", rate=SAMPLE_RATE)
        # Resampling long blocks instead of each codec frame saves most of the Python overhead.
        queue = av.AudioFifo()
        for frame in stretch:
            frame.pts = None
            queue.write(frame)
            if queue.samples >= BLOCK_SAMPLES:
                yield from resampler.resample(queue.read())
        if queue.samples:
            yield from resampler.resample(queue.read())
        yield from resampler.resample(None)


def peak_of(signal: Signal) -> np.float32:
    return np.maximum(signal.max(initial=0), -signal.min(initial=0))


def without_glitches(signal: Signal) -> Signal:
    """Blank the few samples that tower over all the others, if there are any."""
    centre = np.median(signal[:: len(signal) // 500 + 1])
    heights = np.abs(signal - centre)
    tall = np.count_nonzero(heights >= heights.max() / GLITCH_HEIGHT)
    if tall >= GLITCH_SAMPLES or len(signal) < GLITCH_SAMPLES:
        return signal
    usual_peak = np.partition(heights, -GLITCH_SAMPLES)[-GLITCH_SAMPLES]
    # Nearly down to the usual peak, since resampling spreads a glitch over its neighbours.
    return np.where(heights > 2 * usual_peak, centre, signal)


def rounded(signal: Signal, gain: float) -> Samples:
    scaled = signal * np.float32(gain)
    return np.rint(scaled, out=scaled).clip(max=FULL_SCALE - 1, out=scaled).astype(np.int16)


def _to_16_bits(signal: Signal) -> Samples:
    # No encoder depends on level, so rescale what 16 bits would clip or round away.
    peak = np.float64(peak_of(signal))
    fits = 0.01 <= peak <= 1 or peak <= 1 / FULL_SCALE
    return rounded(signal, FULL_SCALE if fits else FULL_SCALE / peak)


def decode(encoded: bytes) -> Samples:
    with av.open(io.BytesIO(encoded), "r") as container:
        return _to_16_bits(_decode(container))


def measure_clips(recording: Recording) -> list[int | str]:
    """Like `read_clips`, with each clip's number of samples in place of the samples."""
    return [clip if isinstance(clip, str) else len(clip) for clip in read_clips(recording)]

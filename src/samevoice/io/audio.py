"""The one place that decodes audio. Everything comes out as 16 kHz mono."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from samevoice.errors import UserError
from samevoice.io.channels import MIX, UNRELATED, has_channel, take_channel, voice_in
from samevoice.io.containers import frames_of, opened
from samevoice.io.containers import is_audio as is_audio
from samevoice.io.truncation import declared_bytes, declared_seconds

Samples = NDArray[np.int16]
Signal = NDArray[np.float32]  # Full scale is 1.

SAMPLE_RATE = 16_000
FULL_SCALE = 32_768
SHORTEST_SECONDS = 0.1
LONGEST_HOURS = 12
BLOCK_SAMPLES = 1 << 20
# Headers and segment lists are off by up to this much through codec padding and rounding.
SLACK_SECONDS, SLACK_BYTES = 0.2, 72
# A glitch stands this many times higher than all but this many samples. Speech stays below 3.
GLITCH_HEIGHT, GLITCH_SAMPLES = 5, 80
# FFmpeg takes these from an extension such as .ul, and assumes 44.1 kHz.
HEADERLESS = r"alaw|mulaw|[su](8|16le)"
# How a reason starts if the fault lies with the machine and may pass, and not with the file.
UNREADABLE = "cannot be read"


class UnusableAudio(Exception):
    """The message is the reason, as it stands in `rejected.csv`."""


class Span(NamedTuple):
    """A clip's place in its file, in samples. None stands for the file's ends, or its one voice.

    `vad` lists the stretches to join, where not all of the span counts: "0-8000 9600-16000".
    """

    start: int | None = None
    stop: int | None = None
    channel: str | None = None
    vad: str | None = None

    def cut(self, whole: np.ndarray) -> np.ndarray:
        if self.vad is None:
            return whole[..., self.start : self.stop]
        bounds = (stretch.split("-") for stretch in self.vad.split())
        return np.concatenate([whole[..., int(start) : int(stop)] for start, stop in bounds], -1)


class Recording(NamedTuple):
    """A file, and the fields of a `Span` for each clip in it."""

    path: str
    spans: Sequence[tuple[Any, ...]] = (Span(),)
    is_response: bool = False


def read_audio(path: str | Path) -> Samples:
    """A whole file, or an error that names it."""
    (clip,) = read_clips(Recording(str(path)))
    if isinstance(clip, str):
        raise UserError(f"{path} cannot be used: {clip}.")
    return clip


def read_clips(recording: Recording) -> list[Samples | str]:
    """Decode a file once. Each span gives its samples, or the reason why it is unusable."""

    def in_16_bits(signal: Signal) -> Samples:
        # A glitch beyond full scale would set the level, and round the speech away.
        if peak_of(signal) > 1 and not recording.is_response:
            signal = without_glitches(signal)
        return _to_16_bits(signal)

    return [
        "silent" if not isinstance(clip, str) and int(clip.max()) - int(clip.min()) <= 2 else clip
        for clip in _read(recording, in_16_bits)
    ]


def read_signals(recording: Recording) -> list[Signal | str]:
    """Like `read_clips`, before anything is rounded to 16 bits."""
    return _read(recording, np.asarray)


def _read(recording: Recording, convert: Callable[[Signal], np.ndarray]) -> list[Any]:
    try:
        channels = _decode_file(Path(recording.path))
    except UnusableAudio as reason:
        return [str(reason)] * len(recording.spans)
    seconds = channels.shape[1] / SAMPLE_RATE
    shortest = 1 if recording.is_response else SHORTEST_SECONDS * SAMPLE_RATE
    whole = cache(lambda channel: convert(take_channel(channels, channel)))

    def clip_of(span: Span) -> np.ndarray | str:
        if (span.stop or 0) / SAMPLE_RATE > seconds + SLACK_SECONDS:
            return f"the segment ends after the recording ({seconds:.2f} s)"
        heard = span.cut(channels)
        if heard.shape[1] < shortest:
            return f"too short ({heard.shape[1] / SAMPLE_RATE:.3f} s)"
        channel = "A" if recording.is_response else span.channel or voice_in(heard)
        if channel is None:
            return UNRELATED
        if not has_channel(channels, channel):
            return f"it has no channel {channel}, only {len(channels)}"
        return span.cut(whole(channel))

    return [clip_of(Span(*span)) for span in recording.spans]


def _decode_file(path: Path) -> Signal:
    try:
        if not path.is_file():
            raise UnusableAudio("no such file")
        size, declared = path.stat().st_size, declared_bytes(path)
        if size == 0:
            raise UnusableAudio("empty file")
        if declared > size + SLACK_BYTES:
            raise UnusableAudio(f"truncated ({size:,} of {declared:,} bytes)")
        with opened(path) as container:
            return _decode(container)
    except (av.FFmpegError, OSError, MemoryError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error) or "out of memory"
        # The file has been opened once by then, and FFmpeg's decoders say EPERM for any bad data.
        is_bad_data = isinstance(error, av.error.PermissionError)
        may_pass = isinstance(error, OSError | MemoryError) and not is_bad_data
        raise UnusableAudio(
            f"{UNREADABLE if may_pass else 'cannot be decoded'} ({cause})"
        ) from error


def _decode(container: av.container.InputContainer) -> Signal:
    """(channels, samples)"""
    if not container.streams.audio:
        raise UnusableAudio("holds no audio")
    if re.fullmatch(HEADERLESS, container.format.name):
        raise UnusableAudio("has no header that gives its sample rate; convert it to WAV")
    stream = container.streams.audio[0]
    declared = declared_seconds(container, stream)
    too_long = UnusableAudio(f"longer than {LONGEST_HOURS} hours; split it")
    if declared > LONGEST_HOURS * 3600:
        raise too_long

    blocks = []
    count = 0
    for frame in _resampled(frames_of(container, stream)):
        blocks.append(np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1).T)
        count += frame.samples
        if count > LONGEST_HOURS * 3600 * SAMPLE_RATE:
            raise too_long
    if count / SAMPLE_RATE < declared - SLACK_SECONDS:
        raise UnusableAudio(f"truncated ({count / SAMPLE_RATE:.2f} of {declared:.2f} s)")
    if len({len(block) for block in blocks}) > 1:
        blocks = [take_channel(block, MIX)[None] for block in blocks]
    channels = np.concatenate(blocks or [np.empty((1, 0), np.float32)], axis=1)
    if not np.isfinite(peak_of(channels)):
        raise UnusableAudio("holds samples that are not numbers")
    return channels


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
        return _to_16_bits(take_channel(_decode(container), MIX))


def measure_clips(recording: Recording) -> list[int | str]:
    """Like `read_clips`, with each clip's number of samples in place of the samples."""
    return [clip if isinstance(clip, str) else len(clip) for clip in read_clips(recording)]

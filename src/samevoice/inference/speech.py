"""Find speech with Silero's detector, and leave out the long stretches without it."""

import functools
from importlib.metadata import distribution
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from samevoice.io.audio import SAMPLE_RATE, Signal, peak_of

GRAPH = "silero_vad/data/silero_vad_16k_sequence.onnx"
# The detector takes frames of 32 ms, each with the end of the one before. The rest count frames.
FRAME, CONTEXT = 512, 64
LONG_PAUSE, CLOSE = 62, 31
LEAST_MARGIN, MOST_MARGIN = 6, 24
SHORTEST_SPEECH, PROBE = 8, 8
BLOCK = 512
# Speech is a stretch that stays above the first probability and reaches the second.
POSSIBLE, LIKELY = 0.35, 0.5
CERTAIN, BEYOND_DOUBT = 0.9, 0.99
QUIETER = np.float32(20)


def without_long_pauses(signal: Signal) -> Signal:
    """Cut each stretch of 2 s or more without speech to a margin. Empty if there is no speech."""
    frames = _frames(signal)
    if _speaks_throughout(frames):
        return signal
    is_speech = _is_speech(frames)
    kept = np.full(len(frames), is_speech.any())
    for start, stop in _runs(~is_speech):
        if stop - start >= LONG_PAUSE:
            pause = frames[start:stop]
            first = start + _margin(pause) if start > 0 else start
            last = stop - _margin(pause[::-1]) if stop < len(frames) else stop
            kept[first:last] = False
    return signal[kept.repeat(FRAME)[: len(signal)]]


def speech_seconds(signal: Signal) -> float:
    return min(int(_is_speech(_frames(signal)).sum()) * FRAME, len(signal)) / SAMPLE_RATE


def _margin(pause: Signal) -> int:
    """How much to keep of a pause's start: up to where it sounds as it does further in.

    Encoders are trained on clips with their quiet edges, and miss them if they are cut.
    """
    near = pause[: 4 * LONG_PAUSE]
    level_and_brightness = np.stack([near.std(axis=1), np.diff(near).std(axis=1)], axis=1)
    further_in = level_and_brightness[MOST_MARGIN:-MOST_MARGIN]
    low, high = np.quantile(further_in, [0.05, 0.95], axis=0)
    edge = level_and_brightness[LEAST_MARGIN:MOST_MARGIN]
    is_alike = ((edge >= 0.9 * low) & (edge <= 1.1 * high)).all(axis=1)
    # The frame before the first alike one may hold some of both sounds.
    return LEAST_MARGIN + int(is_alike.argmax()) - 1 if is_alike.any() else MOST_MARGIN


def _frames(signal: Signal) -> Signal:
    """At one level, so that gain cannot change what is found."""
    padded = np.zeros(CONTEXT + len(signal) + -len(signal) % FRAME, np.float32)
    np.divide(signal, 2 * peak_of(signal) or 1, out=padded[CONTEXT : CONTEXT + len(signal)])
    return sliding_window_view(padded, CONTEXT + FRAME)[::FRAME]


def _speaks_throughout(frames: Signal) -> bool:
    """Whether a few loud moments, too close for a long pause between them, are certainly speech.

    That settles most clips, for a fraction of the detector's time.
    """
    if len(frames) < 2 * PROBE:
        return False
    energy = np.einsum("ij,ij->i", frames, frames)
    loudness = sliding_window_view(np.sqrt(energy), PROBE).sum(axis=1)
    heard_until = 0
    while heard_until == 0 or len(frames) - heard_until >= LONG_PAUSE:
        within_reach = np.arange(heard_until, min(heard_until + LONG_PAUSE - PROBE, len(loudness)))
        # The loudest moment of each third, from the farthest, which saves the most work.
        thirds = reversed(np.array_split(within_reach, 3))
        starts = (int(third[loudness[third].argmax()]) for third in thirds)
        found = next(
            (start for start in starts if _is_certain(frames[start : start + PROBE])), None
        )
        if found is None:
            return False
        heard_until = found + PROBE
    return True


def _is_certain(frames: Signal) -> bool:
    settled = _probabilities(frames)[len(frames) // 2 :]
    return bool(settled.min() > CERTAIN)


def _is_speech(frames: Signal) -> NDArray[np.bool_]:
    probabilities = _probabilities(frames)
    is_speech = _likely_stretches(probabilities)
    # The onset of a note or a hum can pass for a syllable, though not for a certain one.
    is_brief = is_speech.sum() < min(2 * SHORTEST_SPEECH, len(frames) // 4)
    if is_speech.any() and (not is_brief or probabilities.max() > BEYOND_DOUBT):
        # Close to speech, a stretch of any length is taken for more of it.
        is_close = np.convolve(is_speech, np.ones(2 * CLOSE + 1))[CLOSE:-CLOSE] > 0
        return is_close & (probabilities > POSSIBLE)
    # An odd voice that is missed at one level fills the clip at another, which noise does not.
    is_speech = _likely_stretches(_probabilities(frames / QUIETER))
    return is_speech & (is_speech.mean() > 0.5)


def _likely_stretches(probabilities: Signal) -> NDArray[np.bool_]:
    is_speech = np.zeros(len(probabilities), bool)
    shortest = min(SHORTEST_SPEECH, len(probabilities) // 2)
    for start, stop in _runs(probabilities > POSSIBLE):
        if stop - start >= shortest and probabilities[start:stop].max() > LIKELY:
            is_speech[start:stop] = True
    return is_speech


def _runs(flags: NDArray[np.bool_]) -> list[list[int]]:
    """
    >>> _runs(np.array([True, False, True, True]))
    [[0, 1], [2, 4]]
    """
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def _probabilities(frames: Signal) -> Signal:
    hidden = cell = np.zeros((1, 1, 128), np.float32)
    blocks = []
    for start in range(0, len(frames), BLOCK):
        given = {"input": frames[start : start + BLOCK].copy(), "h": hidden, "c": cell}
        block, hidden, cell = _detector().run(["speech_probs", "hn", "cn"], given)
        blocks.append(block.ravel())
    return np.concatenate(blocks)


@functools.cache
def _detector() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Importing Silero's package would import torch.
    graph = str(distribution("silero-vad").locate_file(GRAPH))
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

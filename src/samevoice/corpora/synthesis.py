"""A small source-filter synthesiser: voices, languages, and the noise and rooms around them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter, sosfilt

from samevoice.io.audio import SAMPLE_RATE, Samples

Signal = NDArray[np.floating]

# Five formants in Hz for each of five vowels, from a tract of middling length.
VOWELS = np.array(
    [
        [300, 2250, 2950, 3700, 4700],
        [470, 1900, 2600, 3650, 4650],
        [740, 1300, 2550, 3600, 4600],
        [500, 950, 2500, 3500, 4550],
        [340, 850, 2400, 3450, 4500],
    ]
)
BANDWIDTHS = np.array([70, 100, 140, 190, 240])


@dataclass(frozen=True)
class Voice:
    pitch: float
    formant_scales: Signal
    brightness: float
    breathiness: float
    hiss_frequency: float

    @classmethod
    def draw(cls, rng: np.random.Generator, gender: str, variety: float = 1.0) -> "Voice":
        """A `variety` below 1 gives a population whose voices are more alike."""
        pitch, tract = {"female": (205, 1.08), "male": (115, 0.94)}[gender]
        spread = variety * rng.normal(size=10)
        return cls(
            pitch=pitch * np.exp(0.16 * spread[0]),
            formant_scales=tract * np.exp(0.07 * spread[1] + 0.06 * spread[2:7]),
            brightness=float(np.clip(0.4 + 0.15 * spread[7], 0.05, 0.9)),
            breathiness=0.03 * np.exp(0.6 * spread[8]),
            hiss_frequency=float(np.clip(5200 + 900 * spread[9], 3000, 7400)),
        )


@dataclass(frozen=True)
class Language:
    vowels: Signal
    syllable_seconds: float
    stress: float
    pitch_scale: float

    @classmethod
    def draw(cls, rng: np.random.Generator, effect: float) -> "Language":
        """With an `effect` of 0, every language is the same one."""
        own_vowels = rng.normal(size=VOWELS.shape) * [0.1, 0.1, 0.03, 0, 0]
        # A setting of tongue and larynx that colours every vowel, as a change of tract would.
        setting = rng.choice([-0.05, 0.05], size=VOWELS.shape[1])
        rhythm = rng.uniform(-1, 1, size=3)
        return cls(
            vowels=VOWELS * np.exp(effect * (own_vowels + setting)),
            syllable_seconds=0.17 * np.exp(0.25 * effect * rhythm[0]),
            stress=0.2 * np.exp(0.8 * effect * rhythm[1]),
            pitch_scale=np.exp(0.06 * effect * rhythm[2]),
        )


def speak(voice: Voice, language: Language, seconds: float, rng: np.random.Generator) -> Signal:
    total = int(seconds * SAMPLE_RATE)
    syllables: list[Signal] = []
    pitch = voice.pitch * language.pitch_scale * rng.lognormal(0, 0.02)
    while sum(map(len, syllables)) < total:
        stress = rng.lognormal(0, language.stress)
        length = int(np.clip(language.syllable_seconds * stress, 0.05, 0.6) * SAMPLE_RATE)
        contour = pitch * np.exp(np.linspace(rng.normal(0, 0.02), rng.normal(0, 0.02), length))
        formants = rng.choice(language.vowels) * voice.formant_scales * rng.lognormal(0, 0.01, 5)
        vowel = _resonate(_glottal_source(voice, contour, rng), formants, BANDWIDTHS)
        vowel *= np.sqrt(np.hanning(length)) * stress / vowel.std()
        hiss = rng.normal(size=int(rng.uniform(0.02, 0.06) * SAMPLE_RATE))
        frequency = voice.hiss_frequency * rng.lognormal(0, 0.03, 1)
        consonant = _resonate(hiss, frequency, np.array([600]))
        syllables += [consonant * rng.uniform(0.1, 0.3) / consonant.std(), vowel]
    return np.concatenate(syllables)[:total]


def _glottal_source(voice: Voice, pitch: Signal, rng: np.random.Generator) -> Signal:
    # The sum of all harmonics below the Nyquist rate, in closed form.
    phase = np.pi * (np.cumsum(pitch) / SAMPLE_RATE + rng.random())
    harmonics = 2 * int(SAMPLE_RATE / 2 / pitch.max()) + 1
    pulses = (np.sin(harmonics * phase) / np.sin(phase) - 1) / harmonics
    source = pulses + voice.breathiness * rng.normal(size=len(pitch))
    return lfilter([1, -0.9], [1, voice.brightness - 1], source)


def _resonate(source: Signal, frequencies: Signal, bandwidths: Signal) -> Signal:
    radius = np.exp(-np.pi * bandwidths / SAMPLE_RATE)
    angle = 2 * np.pi * frequencies / SAMPLE_RATE
    sections = np.zeros((len(frequencies), 6))
    sections[:, [0, 3]] = 1
    sections[:, 4], sections[:, 5] = -2 * radius * np.cos(angle), radius**2
    return sosfilt(sections, source)


def noise(seconds: float, rng: np.random.Generator) -> Signal:
    coloured = lfilter([1], [1, -rng.uniform(0, 0.98)], rng.normal(size=int(seconds * SAMPLE_RATE)))
    return coloured / coloured.std()


def music(seconds: float, rng: np.random.Generator) -> Signal:
    time = np.arange(SAMPLE_RATE // 4) / SAMPLE_RATE
    chords = 220 * 2 ** (rng.integers(-12, 30, size=(int(4 * seconds), 4, 1)) / 12)
    return (np.sin(2 * np.pi * chords * time).sum(axis=1) * np.exp(-6 * time)).ravel()


def room_response(rng: np.random.Generator) -> Signal:
    time = np.arange(int(rng.uniform(0.1, 0.4) * SAMPLE_RATE))
    response = 0.05 * rng.normal(size=len(time)) * 1000 ** (-time / len(time))
    response[0] = 1
    return response


def record(speech: Signal, rng: np.random.Generator) -> Signal:
    """Speech through a microphone of its own, with some noise behind it."""
    heard = lfilter([1, *rng.normal(0, 0.2, 4)], [1], speech)
    background = noise(len(speech) / SAMPLE_RATE + 0.01, rng)[: len(speech)]
    return heard + background * heard.std() * 10 ** (-rng.uniform(25, 40) / 20)


def as_samples(signal: Signal) -> Samples:
    return np.rint(signal * 20_000 / np.abs(signal).max()).astype(np.int16)

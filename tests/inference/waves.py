"""Clips to compare a kind of MODEL with its own library on."""

import numpy as np

from samevoice import load


def tone(seconds, peak):
    """A buzz that rises in pitch and swells, over a hiss."""
    time = np.arange(int(16000 * seconds)) / 16000
    buzz = np.sin(2 * np.pi * (150 * time + 400 * time**2 / seconds)) ** 3 * np.sin(9 * time)
    wave = buzz + np.random.default_rng(len(time)).normal(0, 0.03, len(time))
    return (peak * wave / np.abs(wave).max()).astype(np.float32)


# A quiet one among them shows whether the level reaches the model as it was recorded.
WAVES = [tone(0.95, 0.6), tone(1.7, 0.02), tone(1, 0.3)]


def embedded(model, waves=WAVES):
    return load(model, "cpu", "fp32").embed(waves, whole_clips=True)

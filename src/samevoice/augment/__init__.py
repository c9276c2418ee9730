"""Augmentation, drawn for each example on the host and applied in batches on the device."""

from samevoice.augment.base import Augmentation
from samevoice.augment.codec import Codec
from samevoice.augment.noise import AddNoise
from samevoice.augment.reverb import AddReverb
from samevoice.augment.spec_augment import SpecAugment
from samevoice.augment.tempo import Tempo

__all__ = ["AddNoise", "AddReverb", "Augmentation", "Codec", "SpecAugment", "Tempo"]

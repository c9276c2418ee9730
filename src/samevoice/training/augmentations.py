"""The waveform augmentations that a recipe names."""

from typing import Any

from speechbrain.augment.augmenter import Augmenter
from torch import nn

from samevoice.augment import Augmentation
from samevoice.augment.stock import StockAugmentation, WavAugment
from samevoice.config.descriptions import build
from samevoice.config.settings import Settings
from samevoice.corpora.sounds import FOLDER_KEYS
from samevoice.errors import UserError


def augmentations_of(settings: Settings) -> list[Augmentation]:
    """Those that can be drawn: with a weight, and without `none` for their folder."""
    built = [_adapted(build(described)) for described in settings.augmentations.values()]
    likely = [each for each in built if settings.augment_prob * each.weight > 0]
    return [each for each in likely if each.sounds not in _unwanted_sounds(settings)]


def wav_augment_of(settings: Settings) -> WavAugment | None:
    if settings.wav_augment is None:
        return None
    return WavAugment(build(settings.wav_augment), _unwanted_sounds(settings))


def stock_parts(augmentations: list[Augmentation], wav_augment: WavAugment | None) -> list[Any]:
    alone = [each.module for each in augmentations if isinstance(each, StockAugmentation)]
    return alone + (wav_augment.parts if wav_augment else [])


def sounds_needed(settings: Settings) -> set[str]:
    kinds, wav_augment = (
        {each.sounds for each in augmentations_of(settings)},
        wav_augment_of(settings),
    )
    return set(filter(None, kinds)) | (wav_augment.sounds if wav_augment else set())


def _adapted(built: object) -> Augmentation:
    if isinstance(built, Augmentation):
        return built
    if isinstance(built, nn.Module) and not isinstance(built, Augmenter):
        return StockAugmentation(module=built)
    raise UserError(
        "Each of `augmentations` must be an Augmentation from samevoice.augment, or one of "
        "SpeechBrain's. An Augmenter goes under wav_augment."
    )


def _unwanted_sounds(settings: Settings) -> list[str]:
    return [kind for kind, key in FOLDER_KEYS.items() if getattr(settings, key) == "none"]

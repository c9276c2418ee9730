"""All that shapes a study's cell except its clips, with every default spelt out.

A default that means "off" (None, false or empty) is left out, so that a release of samevoice or
of torch that adds a feature keeps the stored cells. Any other value there still changes the key.
"""

import inspect
import json
import pydoc
from collections.abc import Callable, Sequence
from typing import Any

from samevoice.config.descriptions import Description, arguments_of, tag_of
from samevoice.config.settings import EmbeddingSettings, Settings, TrainingSettings
from samevoice.corpora.sounds import FOLDER_KEYS
from samevoice.inference.model import Model
from samevoice.io.storage import fingerprint
from samevoice.io.weights import weights_fingerprint

SHAPING_KEYS = (*TrainingSettings.model_fields, *EmbeddingSettings.model_fields)


def describe_recipe(stages: Sequence[Settings]) -> dict[str, Any]:
    """The settings that shape a cell, as JSON. Nothing is built or downloaded."""
    first, *later = map(_describe_stage, stages)
    return first | {"second_stage": later[0] if later else None}


def recipe_fingerprint(stages: Sequence[Settings], models: Sequence[Model]) -> str:
    """With what the untrained `models` bring from files: weights, and their configuration."""
    networks = [_without_off(with_arguments(model.network, _defaults_on)) for model in models]
    return fingerprint(
        describe_recipe(stages), networks, list(map(pretrained_weights, stages, models))
    )


def pretrained_weights(settings: Settings, model: Model) -> str:
    encoder = model.encoder
    return weights_fingerprint(encoder if settings.initial_model else encoder.compute_features)


def with_arguments(described: Description, defaults: Callable[[str], dict[str, Any]]) -> Any:
    """Give each object the `defaults` of its tag, wherever the description has no value."""
    if isinstance(described, list):
        return [with_arguments(part, defaults) for part in described]
    if not isinstance(described, dict):
        return described
    filled = {key: with_arguments(part, defaults) for key, part in described.items()}
    if (tag := tag_of(described)) and (added := defaults(tag)):
        by_position = {"*": filled[tag]} if isinstance(filled[tag], list) else {}
        return {tag: added | by_position | arguments_of(filled)}
    return filled


def defaults_of(tag: str) -> dict[str, Any]:
    """
    >>> defaults_of("!new:samevoice.augment.SpecAugment")
    {'max_frames': 5, 'max_bands': 10}
    """
    try:
        defaults = _signature_defaults(pydoc.locate(tag.partition(":")[2]))
    except (pydoc.ErrorDuringImport, TypeError, ValueError):
        return {}  # It has no signature, or building it will say what is wrong.
    return json.loads(json.dumps(defaults, default=_name_of), parse_constant=str)


def _signature_defaults(function: Any) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    own = {each.name: each.default for each in parameters if each.default is not each.empty}
    passes_on = any(each.kind is each.VAR_KEYWORD for each in parameters)
    if passes_on and inspect.isclass(function):
        return _signature_defaults(function.__base__) | own
    return own


def _name_of(value: object) -> str:
    """A repr may hold an address in memory, which no other process would share."""
    return getattr(value, "__qualname__", None) or repr(value).split(" at 0x")[0]


def _describe_stage(settings: Settings) -> dict[str, Any]:
    values = settings.model_dump(include=set(SHAPING_KEYS) - {"second_stage"})
    values |= {key: "none" for key in FOLDER_KEYS.values() if getattr(settings, key) == "none"}
    in_use = {key: value for key, value in values.items() if not _is_off(value)}
    return with_arguments(in_use, _defaults_on)


def _defaults_on(tag: str) -> dict[str, Any]:
    return {name: value for name, value in defaults_of(tag).items() if not _is_off(value)}


def _is_off(value: object) -> bool:
    return value is None or value is False or value in ([], {})


def _without_off(described: Description) -> Description:
    """A checkpoint's configuration also names the version of the library that read it."""
    if not isinstance(described, dict):
        return described
    return {
        str(key): _without_off(value)
        for key, value in described.items()
        if not _is_off(value) and key != "transformers_version"
    }

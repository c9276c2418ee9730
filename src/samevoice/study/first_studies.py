"""The migration of study folders from the first release, which kept no `study.json`.

Such a study goes on drawing its lists by the rule it began with. Its cells stay under their own
keys, which left out every default, so the defaults of that time are recorded here.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from samevoice.config.loading import load_config
from samevoice.config.settings import Settings
from samevoice.errors import UserError
from samevoice.inference.model import Model
from samevoice.io.outputs import LEDGER, claimed
from samevoice.io.storage import fingerprint, write_record
from samevoice.study import cell_recipe
from samevoice.study.folder import RECORD, STUDY_OUTPUTS

SETTINGS: dict[str, Any] = {
    "seed": 1986,
    "precision": "auto",
    "augment_prob": 0,
    "language_adversary": 0,
    "augmentations": {},
    "speaker_speeds": [],
    "average_last_epochs": 0,
    "second_stage": {},
    "max_clip_seconds": 160,
    "embedding_speeds": [1],
    **dict.fromkeys(("sentence_len", "initial_model", "lr_annealing", "classifier_weight_decay")),
    **dict.fromkeys(("max_grad_norm", "spec_augment", "margin_ramp", "trim_db")),
}
# Each class's defaults, in the order of its arguments.
ARGUMENTS: dict[str, list[Any]] = {
    "MelFeatures": [80, None],
    "HubertFeatures": [None, None, 1, False, False],
    "Ecapa": [1024, 1536, 128, [5, 3, 3, 3], [1, 2, 3, 4], 192, 8, 128, "summed", *[True] * 4],
    "AngularMarginHead": [0.2, 30, 1, 0, 0.06],
    "CyclicRate": [130_000, 4],
    "CosineRate": [0, 0.1],
    "SpecAugment": [5, 10],
    "AddNoise": [1, 1, 1],
    "AddReverb": [1, 2],
    "Codec": [1, 0.3],
    "Tempo": [1],
}


def adopt(folder: Path) -> None:
    """Record how such a folder draws its lists, and whose results it holds."""
    if (folder / LEDGER).exists() or not any(folder.glob(str(STUDY_OUTPUTS.witness))):
        return
    if not (folder / RECORD).exists():
        write_record(folder / RECORD, {"evens_genders": False})
    with suppress(UserError):  # A study that never finished saved no settings, and has no results.
        system = cell_recipe.describe_recipe(load_config(folder / "hyperparams.yaml").stages)
        with claimed(folder, STUDY_OUTPUTS, system):
            pass


def recipe_fingerprint(stages: Sequence[Settings], models: Sequence[Model]) -> str:
    """What the first release called this recipe. Any default that has moved since changes it."""
    parts = []
    for settings, model in zip(stages, models, strict=True):
        shaping = {
            key: value
            for key, value in settings.model_dump(include=set(cell_recipe.SHAPING_KEYS)).items()
            if value != SETTINGS.get(key, Settings.model_fields[key].default)
        }
        weights = cell_recipe.pretrained_weights(settings, model)
        parts.append([cell_recipe.with_arguments(shaping, _moved_defaults), weights])
    return fingerprint(parts)


def _moved_defaults(tag: str) -> dict[str, Any]:
    then = ARGUMENTS.get(tag.rpartition(".")[2], []) if ":samevoice." in tag else []
    now = cell_recipe.defaults_of(tag).items()
    return {name: value for (name, value), old in zip(now, then, strict=False) if value != old}

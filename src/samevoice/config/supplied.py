"""Keys that SpeechBrain's blocks refer to, and that a file need not define."""

from samevoice.config.descriptions import Description
from samevoice.config.settings import Settings

# Stands for the number of classes until the data has been read.
CLASSES = "OUT_N_NEURONS"
NOISES, RESPONSES = "the noises of musan_folder", "the responses of rir_folder"

SUPPLIED: dict[str, Description] = {
    **{key: each.default for key, each in Settings.model_fields.items() if not each.is_required()},
    "out_n_neurons": 2,
    "sample_rate": 16_000,
    "noise_annotation": NOISES,
    "rir_annotation": RESPONSES,
    "save_folder": {"!ref": "<output_folder>/save"},
    "train_log": {"!ref": "<output_folder>/train_log.txt"},
}


def with_classes(described: Description, classes: int) -> Description:
    """
    >>> with_classes({"!new:Head": {"sizes": [8, CLASSES]}}, 3)
    {'!new:Head': {'sizes': [8, 3]}}
    """
    if isinstance(described, dict):
        return {key: with_classes(part, classes) for key, part in described.items()}
    if isinstance(described, list):
        return [with_classes(part, classes) for part in described]
    return classes if described == CLASSES else described

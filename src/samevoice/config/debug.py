"""What `--debug` shortens."""

from typing import Any

from samevoice.config.settings import Settings

# The most that each key may be.
LIMITS = {
    "batch_size": 4,
    "cohort_clips_per_speaker": 1,
    "clips_per_speaker": 2,
    "samplings": 1,
    "seeds": 1,
    "interval_samplings": 1,
    "test_speakers": 4,
    "test_clips_per_speaker": 2,
    "min_bilingual_speakers": 4,
}
DEMO_CORPUS = {"speakers": 16, "bilinguals": 6, "clips": 4}


def shortened(settings: Settings, processes: int) -> Settings:
    limits = LIMITS | {"batch_size": LIMITS["batch_size"] * processes}
    if settings.debug_epochs > 0:
        limits["number_of_epochs"] = settings.debug_epochs
    changes: dict[str, Any] = {key: min(getattr(settings, key), limits[key]) for key in limits}
    clips = 2 * changes["clips_per_speaker"]
    changes |= {
        "n_clips": clips,
        "interval_sizes": [clips, 2 * clips],
        "languages": sorted(settings.languages, key=lambda name: name != settings.pivot)[:2],
        "synthetic_corpus": settings.synthetic_corpus | DEMO_CORPUS,
        "speakers_are_new": True,
        "packed_folder": None,
        "launcher": "in_place",
    }
    return settings.model_copy(update=changes)

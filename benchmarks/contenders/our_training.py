"""Our ECAPA recipe from packed audio to optimiser step, with all its augmentation."""

import time
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measuring import as_contender
from benchmarks.profiles import torch_profile
from samevoice.config.loading import load_config
from samevoice.config.settings import Settings
from samevoice.experiment import augmentation_data
from samevoice.io.packing import pack
from samevoice.manifest import read_manifest
from samevoice.runtime.hardware import choose_hardware
from samevoice.scoring import Speakers
from samevoice.training.batches import Batches, TrainingData
from samevoice.training.choice import Validation
from samevoice.training.fit import fit


def repeated_data(folder: Path, settings: Settings, crops: int, speakers: int) -> TrainingData:
    packed, share = folder.parent / "packed", augmentation_data.codec_share([settings])
    clips = pack(read_manifest(folder / "speech" / "manifest.csv"), packed / "speech")
    clips = augmentation_data.with_coded_copies(clips, share, packed)
    rows = np.arange(crops)
    clips = clips[rows % len(clips)].with_columns(spk_id=pl.Series(rows % speakers))
    listed = augmentation_data.list_sounds([settings])
    sounds = augmentation_data.pack_sounds(listed, packed, packed / "rejected.csv", 0)
    return augmentation_data.training_data(clips, sounds, packed)


def main(corpus: str, steps: int, speakers: int, **flags: object) -> dict:
    """An epoch has `steps` steps. The first warms up, and the second is timed."""
    folder = Path(corpus)
    flags |= {"musan_folder": folder / "musan", "rir_folder": folder / "rirs"}
    flags |= {"number_of_epochs": 2, "average_last_epochs": 1}
    settings = load_config("ecapa_c1024", {key: str(flags[key]) for key in flags}).settings
    hardware, crops = choose_hardware(settings.device), steps * settings.batch_size
    data, stamps = repeated_data(folder, settings, crops, speakers), []

    def stamp(_model: object) -> Validation:
        stamps.append(time.perf_counter())
        speakers = Speakers(np.array([0, 0]), np.array([0, 1]), count=2)
        return Validation(np.array([1.0, 0.0]), np.array([True, False]), speakers)

    model, profile = fit([settings], data, hardware, validate=stamp), {}
    if not hardware.is_gpu:
        with torch_profile() as profile:
            fit([settings.model_copy(update={"number_of_epochs": 1})], data, hardware)

    began, loaded = time.perf_counter(), 0
    while time.perf_counter() - began < 2:
        loaded += sum(len(each.raw.waves) for each in Batches(data, settings, hardware))
    loader = (time.perf_counter() - began) / loaded
    with FlopCounterMode(display=False) as counter:
        model.encoder(torch.randn(2, 32_000, device=hardware.device)).sum().backward()
    return {
        "crop": (stamps[2] - stamps[1]) / crops,
        "loader": loader,
        "operations": counter.get_total_flops() / 2,
        "profile": profile,
    }


if __name__ == "__main__":
    as_contender(main)

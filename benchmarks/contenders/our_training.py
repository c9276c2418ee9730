"""Our ECAPA recipe from packed audio to optimiser step, with all its augmentation."""

import time
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measuring import as_contender
from samevoice.config import load_config
from samevoice.hardware import choose_hardware
from samevoice.manifest import read_manifest
from samevoice.packing import pack
from samevoice.training.batches import Batches
from samevoice.training.fit import fit
from samevoice.workflows import augmentation_data


def main(corpus: str, steps: int, speakers: int, **flags: object) -> dict:
    """An epoch has `steps` steps. The first warms up, and the second is timed."""
    folder, packed = Path(corpus), Path(corpus).parent / "packed"
    flags |= {"musan_folder": folder / "musan", "rir_folder": folder / "rirs"}
    flags |= {"number_of_epochs": 2, "average_last_epochs": 1}
    stages = load_config("ecapa_c1024", {key: str(value) for key, value in flags.items()}).stages
    crops, hardware = (
        steps * stages[0].batch_size,
        choose_hardware(stages[0].device, stages[0].precision),
    )

    clips = pack(read_manifest(folder / "speech" / "manifest.csv"), packed / "speech")
    clips = augmentation_data.with_coded_copies(
        clips, augmentation_data.codec_share(stages), packed
    )
    clips = clips[np.arange(crops) % len(clips)].with_columns(
        spk_id=pl.Series(np.arange(crops) % speakers)
    )
    sounds = augmentation_data.pack_sounds(
        augmentation_data.list_sounds(stages), packed, packed / "rejected.csv", 0
    )
    data = augmentation_data.training_data(clips, sounds, packed)

    stamps = []
    model = fit(
        stages, data, hardware, validate=lambda _: stamps.append(time.perf_counter()) or 0.0
    )

    began, loaded = time.perf_counter(), 0
    while time.perf_counter() - began < 2:
        loaded += sum(len(each.raw.waves) for each in Batches(data, stages[0], hardware))
    loader = (time.perf_counter() - began) / loaded
    with FlopCounterMode(display=False) as counter:
        model.encoder(torch.randn(2, 32_000, device=hardware.device)).sum().backward()
    return {
        "crop": (stamps[2] - stamps[1]) / crops,
        "loader": loader,
        "operations": counter.get_total_flops() / 2,
    }


if __name__ == "__main__":
    as_contender(main)

"""One cell of each kind in a warm worker, by the calls that a study's cell makes."""

import tempfile
import time
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measuring import as_contender
from samevoice.config import load_config
from samevoice.corpora import read_corpus
from samevoice.hardware import choose_hardware
from samevoice.inference.embedder import Embedder
from samevoice.packing import PackedAudio, pack
from samevoice.training.assembly import check_recipe
from samevoice.training.batches import TrainingData
from samevoice.training.fit import fit


def main(checkpoint: str, folder: str, kinds: dict[str, list[int]], device: str) -> dict:
    """`kinds` gives each kind's updates and test clips."""
    stages = load_config("mhubert147", {"pretrained_model": checkpoint}).stages
    hardware, times = choose_hardware(device), {}
    check_recipe(stages[0])
    with tempfile.TemporaryDirectory() as scratch:
        packed, began = Path(scratch), time.perf_counter()
        clips = pack(read_corpus("folders", Path(folder)).clips, packed)
        times["decode"] = (time.perf_counter() - began) / len(clips)

        def cell(updates: int, tests: int, epochs: int = 1) -> tuple[float, float]:
            data = TrainingData(clips[:updates], PackedAudio(clips[:updates], packed))
            began = time.perf_counter()
            model = fit([stages[0].model_copy(update={"number_of_epochs": epochs})], data, hardware)
            trained = time.perf_counter()
            Embedder(model, hardware).embed_packed(PackedAudio(clips[-tests:], packed))
            return trained - began, time.perf_counter() - trained

        cell(2, 2)
        times["start"] = cell(2, 1, epochs=0)[0]
        for kind, (updates, tests) in kinds.items():
            training, embedding = cell(updates, tests)
            times[kind] = {
                "update": (training - times["start"]) / updates,
                "embed": embedding / tests,
            }

    encoder = check_recipe(stages[0]).encoder.eval()
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        encoder(torch.randn(1, int(clips["samples"].mean())))
    return times | {"operations": counter.get_total_flops()}


if __name__ == "__main__":
    as_contender(main)

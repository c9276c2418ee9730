"""One cell in a warm worker, by the calls that a study's cell makes."""

import tempfile
import time
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measuring import as_contender, seconds_since_launch, timed
from benchmarks.profiles import torch_profile
from samevoice.config.loading import load_config
from samevoice.corpora import read_corpus
from samevoice.inference.torch_encoder import TorchEncoder
from samevoice.io.packing import PackedAudio, pack
from samevoice.runtime.hardware import choose_hardware
from samevoice.training.assembly import check_recipe
from samevoice.training.batches import TrainingData
from samevoice.training.fit import fit

PROFILED_CLIPS = 10


def main(checkpoint: str, folder: str, clips: int, device: str) -> dict:
    settings = load_config("mhubert147", {"pretrained_model": checkpoint}).settings
    hardware, encoder = choose_hardware(device), check_recipe(settings).encoder.eval()
    times = {"worker": seconds_since_launch()}
    with tempfile.TemporaryDirectory() as scratch:
        packed, began = Path(scratch), time.perf_counter()
        table = pack(read_corpus("folders", Path(folder)).clips, packed / "speech")
        times["decode"] = (time.perf_counter() - began) / len(table)

        def train(count: int, epochs: int = 1):
            data = TrainingData(table[:count], PackedAudio(table[:count], packed / "speech"))
            return fit([settings.model_copy(update={"number_of_epochs": epochs})], data, hardware)

        embedder = TorchEncoder(train(2), hardware)
        embedder.embed_packed(table[-2:], packed)
        times["start"] = timed(train, 2, epochs=0)
        times["update"] = (timed(train, clips) - times["start"]) / clips
        times["embed"] = timed(embedder.embed_packed, table[-clips:], packed) / clips

        profiles = {"update_profile": {}, "embed_profile": {}}
        if not hardware.is_gpu:
            with torch_profile() as profiles["update_profile"]:
                train(PROFILED_CLIPS)
            with torch_profile() as profiles["embed_profile"]:
                embedder.embed_packed(table[-PROFILED_CLIPS:], packed)

    with FlopCounterMode(display=False) as counter, torch.no_grad():
        encoder(torch.randn(1, int(table["samples"].mean())))
    return times | profiles | {"operations": counter.get_total_flops()}


if __name__ == "__main__":
    as_contender(main)

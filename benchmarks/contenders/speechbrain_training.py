"""SpeechBrain's VoxCeleb recipe, put together from its library classes with the recipe's settings.

The network is cut to the paper's size and the crop to 2 s, to match ours. Each clip enters a
batch clean and in four augmented copies, and all five count as crops.
"""

import random
import time
from functools import partial
from pathlib import Path

import soundfile
import speechbrain as sb
import torch
from speechbrain.augment import time_domain
from speechbrain.augment.augmenter import Augmenter
from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN, Classifier
from speechbrain.nnet.losses import AdditiveAngularMargin, LogSoftmaxWrapper
from speechbrain.processing.features import InputNormalization

from benchmarks.measuring import as_contender

CROP, COPIES = 32_000, 5


class Recipe(sb.Brain):
    def compute_forward(self, batch, stage):
        waves, lengths = self.hparams.augment(*batch.to(self.device).sig)
        features = self.modules.norm(self.modules.features(waves), lengths)
        return self.modules.classifier(self.modules.network(features))

    def compute_objectives(self, predictions, batch, stage):
        labels = self.hparams.augment.replicate_labels(batch.label.data)
        return self.hparams.cost(predictions, labels)

    def fit_batch(self, batch):
        loss = super().fit_batch(batch)
        self.hparams.stamps.append(time.perf_counter())
        return loss


def read_crop(wav: str) -> torch.Tensor:
    start = random.randint(0, soundfile.info(wav).frames - CROP)
    return sb.dataio.dataio.read_audio({"file": wav, "start": start, "stop": start + CROP})


def listing(folder: Path) -> str:
    """Repeated to a real corpus's length, or the recipe would restart its loaders each step."""
    wavs = sorted(folder.glob("*.wav")) * 300
    rows = [f"{n},{soundfile.info(wav).duration},{wav},wav," for n, wav in enumerate(wavs)]
    path = folder.with_suffix(".csv")
    path.write_text("\n".join(["ID,duration,wav,wav_format,wav_opts", *rows]) + "\n")
    return str(path)


def main(
    corpus: str,
    steps: int,
    speakers: int,
    channels: int,
    batch_size: int,
    num_workers: int,
    **run_opts,
) -> dict:
    """Half of `steps` warm up before `steps` are timed."""
    folder, warm_up, clips = Path(corpus), max(1, steps // 2), batch_size // COPIES
    wavs = sorted(map(str, (folder / "speech").rglob("*.wav")))
    rows = {
        str(n): {"wav": wavs[n % len(wavs)], "speaker": n % speakers}
        for n in range((warm_up + steps) * clips)
    }
    data = sb.dataio.dataset.DynamicItemDataset(rows)
    data.add_dynamic_item(read_crop, takes="wav", provides="sig")
    data.add_dynamic_item(lambda number: torch.tensor([number]), takes="speaker", provides="label")
    data.set_output_keys(["sig", "label"])

    noises = listing(folder / "musan" / "noise")
    augmentations = [
        time_domain.AddNoise(noises, snr_low=0, snr_high=15, num_workers=num_workers),
        time_domain.AddReverb(listing(folder / "rirs"), num_workers=num_workers),
        time_domain.DropFreq(drop_freq_low=0, drop_freq_count_low=1, drop_freq_count_high=3),
        time_domain.DropChunk(1000, 2000, drop_count_low=1, drop_count_high=5),
    ]
    modules = {
        "features": Fbank(n_mels=80),
        "norm": InputNormalization(norm_type="sentence", std_norm=False),
        "network": ECAPA_TDNN(80, channels=[channels] * 4 + [1536]),
        "classifier": Classifier(192, out_neurons=speakers),
    }
    hparams = {
        "augment": Augmenter(
            parallel_augment=True,
            concat_original=True,
            min_augmentations=4,
            max_augmentations=4,
            augmentations=augmentations,
        ),
        "cost": LogSoftmaxWrapper(AdditiveAngularMargin(margin=0.2, scale=30)),
        "stamps": (stamps := []),
    }
    if run_opts.get("compile"):
        run_opts["compile_module_keys"] = ["network"]
    optimizer = partial(torch.optim.Adam, lr=1e-3, weight_decay=2e-6)
    brain = Recipe(modules, optimizer, hparams, run_opts)
    loader = {"batch_size": clips, "shuffle": True, "num_workers": num_workers}
    brain.fit([1], data, progressbar=False, train_loader_kwargs=loader)
    return {"crop": (stamps[-1] - stamps[warm_up - 1]) / (steps * clips * COPIES)}


if __name__ == "__main__":
    as_contender(main)

"""Synthetic inputs, made once in a scratch folder."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samevoice.corpora import synthesis
from samevoice.corpora.synthetic import SyntheticCorpus
from samevoice.io.encoding import encode

DISTINCT_CLIPS = 60
CLIPS_PER_SPEAKER = 10


class Format(NamedTuple):
    codec: str
    rate: int
    seconds: tuple[int, int]


# Like Common Voice's clips, and like VoxCeleb2's.
FORMATS = {"mp3": Format("libmp3lame", 48_000, (3, 6)), "m4a": Format("aac", 16_000, (4, 12))}


def wav_corpus(scratch: Path) -> Path:
    """A folder with `speech/manifest.csv`, `musan` and `rirs`."""
    return SyntheticCorpus(speakers=10, bilinguals=0, clips=4, seconds=6).write(scratch)


def compressed_corpus(scratch: Path, kind: str, count: int) -> Path:
    """A folder for each speaker. The files are copies of a few distinct clips."""
    folder, originals = scratch / f"{kind}-{count}", scratch / kind
    codec, rate, seconds = FORMATS[kind]
    if not originals.exists():
        originals.mkdir()
        rng = np.random.default_rng(0)
        for number in range(DISTINCT_CLIPS):
            voice, language = synthesis.Voice.draw(rng, "female"), synthesis.Language.draw(rng, 1)
            speech = synthesis.speak(voice, language, rng.uniform(*seconds), rng)
            samples = synthesis.as_samples(synthesis.record(speech, rng))
            encoded = encode(samples, {"m4a": "mp4"}.get(kind, kind), codec, 64_000, rate)
            (originals / f"{number}.{kind}").write_bytes(encoded)
    for number in range(0 if folder.exists() else count):
        copy = folder / f"speaker{number // CLIPS_PER_SPEAKER:03}" / f"{number:05}.{kind}"
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(originals / f"{number % DISTINCT_CLIPS}.{kind}", copy)
    return folder


STOCK_YAML = """\
compute_features: !new:speechbrain.lobes.features.Fbank {n_mels: 80}
mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    {norm_type: sentence, std_norm: False}
embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    {input_size: 80, channels: [1024, 1024, 1024, 1024, 1536]}
modules:
    compute_features: !ref <compute_features>
    mean_var_norm: !ref <mean_var_norm>
    embedding_model: !ref <embedding_model>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables: {embedding_model: !ref <embedding_model>}
"""


def stock_ecapa(scratch: Path) -> Path:
    """A SpeechBrain folder with C=1024, which both sides load."""
    import torch
    from hyperpyyaml import load_hyperpyyaml

    folder = scratch / "stock-ecapa"
    if not folder.exists():
        folder.mkdir()
        (folder / "hyperparams.yaml").write_text(STOCK_YAML)
        weights = load_hyperpyyaml(STOCK_YAML)["embedding_model"].state_dict()
        torch.save(weights, folder / "embedding_model.ckpt")
    return folder


def hubert_base(scratch: Path) -> Path:
    from transformers import HubertConfig, HubertModel

    folder = scratch / "hubert-base"
    if not folder.exists():
        HubertModel(HubertConfig()).save_pretrained(folder)
    return folder

import sys

import pytest
import torch
from hypothesis import settings
from speechbrain.utils.importutils import DeprecatedModuleRedirect

from samevoice.corpora.synthetic import SyntheticCorpus
from tests.helpers import TINY_HUBERT, samevoice, tiny_run

# Hypothesis looks into every loaded module, which makes these import packages that are not there.
for name, module in list(sys.modules.items()):
    if isinstance(module, DeprecatedModuleRedirect):
        del sys.modules[name]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """14 speakers in each of aa, bb and cc, and 6 bilinguals for aa-bb and for aa-cc."""
    made = SyntheticCorpus(speakers=14, bilinguals=6, clips=4, seconds=0.8)
    return made.write(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def run(corpus, tmp_path_factory):
    """A finished training run. Tests must not change it."""
    out = tmp_path_factory.mktemp("run")
    samevoice("train", "ecapa_c512", **tiny_run(corpus, out, back_ends="mean,asnorm,calibration"))
    return out


@pytest.fixture(scope="session")
def tiny_hubert(tmp_path_factory):
    from transformers import HubertConfig, HubertModel

    folder = tmp_path_factory.mktemp("hubert")
    torch.manual_seed(0)
    HubertModel(HubertConfig(**TINY_HUBERT, layerdrop=0.3)).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def stock_folder(tmp_path_factory):
    """A pretrained folder in the layout of speechbrain/spkrec-ecapa-voxceleb, by stock classes."""
    from hyperpyyaml import load_hyperpyyaml

    folder = tmp_path_factory.mktemp("stock")
    text = f"""
n_mels: 40
pretrained_path: {folder}
compute_features: !new:speechbrain.lobes.features.Fbank
    n_mels: !ref <n_mels>
mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    norm_type: sentence
    std_norm: False
embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    input_size: !ref <n_mels>
    channels: [32, 32, 32, 32, 96]
    kernel_sizes: [5, 3, 3, 3, 1]
    dilations: [1, 2, 3, 4, 1]
    attention_channels: 16
    lin_neurons: 24
modules:
    compute_features: !ref <compute_features>
    mean_var_norm: !ref <mean_var_norm>
    embedding_model: !ref <embedding_model>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables:
        embedding_model: !ref <embedding_model>
    paths:
        embedding_model: !ref <pretrained_path>/embedding_model.ckpt
"""
    torch.manual_seed(0)
    network = load_hyperpyyaml(text)["embedding_model"]
    for _ in range(20):
        network(5 * torch.randn(4, 50, 40))
    (folder / "hyperparams.yaml").write_text(text)
    torch.save(network.state_dict(), folder / "embedding_model.ckpt")
    return folder

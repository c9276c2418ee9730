"""What only a GPU can show. `make gpu` runs these."""

import numpy as np
import pytest
import torch

from samevoice.config.loading import load_config
from samevoice.experiment.augmentation_data import training_data
from samevoice.inference.loading import load_model
from samevoice.inference.torch_encoder import TorchEncoder
from samevoice.run.data import RunData
from samevoice.runtime.hardware import choose_hardware
from samevoice.training.assembly import initial_model
from samevoice.training.batches import Batches
from samevoice.training.brain import SpeakerBrain
from samevoice.training.fit import fit
from tests.helpers import (
    TINY_ECAPA,
    TINY_HUBERT,
    cosines,
    noise_clip,
    read_json,
    samevoice,
    tiny_run,
    tiny_study,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

ECAPA = {
    **TINY_ECAPA,
    "batch_size": 16,
    "sentence_len": 0.5,
    "number_of_epochs": 2,
    "second_stage": "{}",
}
DROPOUTS = ("hidden_dropout", "attention_dropout", "activation_dropout", "feat_proj_dropout")


@pytest.fixture
def data(run):
    prepared = RunData.read(run)
    return training_data(prepared.table("train"), prepared.table("sounds"), run / "packed")


def stages_of(recipe, **flags):
    return load_config(recipe, {key: str(value) for key, value in flags.items()}).stages


@pytest.mark.parametrize(
    ("precision", "least"), [("fp32", 0.99999), ("bf16", 0.99), ("fp16", 0.999)]
)
def test_batched_embeddings_match_the_cpus(run, tiny_hubert, precision, least):
    clips = [noise_clip(seconds, n) for n, seconds in enumerate([0.1, 0.8, 0.9, 1, 5])]
    ecapa = load_model(run)
    hubert = initial_model(stages_of("iberian_mhubert", pretrained_model=tiny_hubert)[0])
    for model in (ecapa, hubert):
        expected = TorchEncoder(model, choose_hardware("cpu", "fp32"), 1).embed(clips)
        on_gpu = TorchEncoder(model, choose_hardware("cuda", precision)).embed(clips)
        assert cosines(on_gpu, expected).min() > least


def test_augmentation_matches_the_cpus(data):
    (settings,) = stages_of("ecapa_c512_tuned", **ECAPA)

    def waves_on(device):
        batches = Batches(data, settings, choose_hardware(device))
        return torch.cat([crops.augmented().waves.cpu() for crops in batches])

    on_cpu, on_gpu = waves_on("cpu"), waves_on("cuda")
    # Rounding can tip a near tie between two places for a tempo splice.
    assert np.mean(cosines(on_cpu, on_gpu) > 0.9999) > 0.97


@pytest.mark.parametrize("recipe", ["ecapa_c512_tuned", "mhubert147"])
def test_graphs_train_the_same_weights_as_eager_steps(data, recipe):
    flags = ECAPA | {"opt_class": "!name:torch.optim.SGD {lr: 0.001, momentum: 0.9}"}
    if recipe == "mhubert147":
        # Dropout draws otherwise when dropped layers run too, so only LayerDrop is left on.
        config = TINY_HUBERT | dict.fromkeys(DROPOUTS, 0.0) | {"layerdrop": 0.3}
        features = f"!new:samevoice.models.hubert.HubertFeatures {{config: {config}}}"
        flags = {"compute_features": features, "lr": 1e-4}

    def weights_after(**changes):
        model = fit(stages_of(recipe, **flags | changes), data, choose_hardware("cuda", "fp32"))
        return torch.nn.utils.parameters_to_vector(model.encoder.parameters())

    start = weights_after(number_of_epochs=0)
    eager = weights_after(cuda_graphs=False)
    graphed = weights_after(cuda_graphs=True)
    assert (graphed - eager).norm() < 0.02 * (eager - start).norm()


@pytest.mark.parametrize("recipe", ["ecapa_c512_tuned", "mhubert147"])
def test_a_step_never_waits_for_the_gpu(data, tiny_hubert, recipe, monkeypatch):
    fit_batch = SpeakerBrain.fit_batch
    watched = []

    def patched(brain, crops):
        if brain.batches.epoch == 2 and brain.step % 50:
            torch.cuda.set_sync_debug_mode("error")
            watched.append(brain.step)
        try:
            return fit_batch(brain, crops)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(SpeakerBrain, "fit_batch", patched)
    hubert = {"pretrained_model": tiny_hubert, "number_of_epochs": 2}
    flags = hubert if "hubert" in recipe else ECAPA
    fit(stages_of(recipe, **flags), data, choose_hardware("cuda"))
    assert len(watched) > 5


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        ("ecapa_c512_adversarial", {"precision": "fp16"}),
        ("ecapa_c512", {"compile": True}),
        ("etdnn", {}),
    ],
)
def test_whole_runs(corpus, tmp_path, recipe, changes):
    on_gpu = {"device": "auto", "precision": "auto", "number_of_epochs": 6, "lr": 0.01}
    options = tiny_run(corpus, tmp_path, **on_gpu | changes)
    if recipe == "etdnn":
        del options["se_channels"]
    samevoice("train", recipe, **options)
    about = read_json(tmp_path / "model" / "model.json")["about"]
    precision = changes.get("precision", "bf16")
    assert about["hardware"] == f"{torch.cuda.get_device_name()}, {precision}"
    assert about["history"][-1]["loss"] < 0.9 * about["history"][1]["loss"]


def test_local_workers_share_a_gpu(corpus, tmp_path):
    options = tiny_study(corpus, tmp_path, device="auto", launcher="local", workers=2)
    samevoice("cltm", "iberian_ecapa", **options)
    used = {read_json(path)["hardware"] for path in tmp_path.glob("cells/*/cell.json")}
    assert used == {f"{torch.cuda.get_device_name()}, fp32"}

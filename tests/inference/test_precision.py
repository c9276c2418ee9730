import pytest
import torch

from samevoice.config.loading import load_config
from samevoice.inference.loading import load_model
from samevoice.inference.torch_encoder import TorchEncoder
from samevoice.runtime.hardware import choose_hardware
from samevoice.training.assembly import initial_model
from tests.helpers import cosines, noise_clip, read_json, samevoice, tiny_run


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ({"avx2": True}, "fp32"),
        ({"avx512_f": True, "avx512_bf16": False}, "fp32"),
        ({"avx512_bf16": True}, "bf16"),
        ({"amx_bf16": True}, "bf16"),
    ],
)
def test_auto_is_bf16_only_where_the_cpu_has_it(monkeypatch, features, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    assert choose_hardware("cpu").precision == expected


def test_bf16_embeddings_differ_from_fp32_by_rounding(run, tiny_hubert):
    hubert = load_config("mhubert147", {"pretrained_model": str(tiny_hubert)}).settings
    clips = [noise_clip(seconds, seed) for seed, seconds in enumerate([0.5, 0.95, 1])]
    for model in (load_model(run), initial_model(hubert)):
        full = TorchEncoder(model, choose_hardware("cpu", "fp32")).embed(clips)
        reduced = TorchEncoder(model, choose_hardware("cpu", "bf16")).embed(clips)
        assert (full != reduced).any()
        assert cosines(full, reduced).min() > 0.995


def test_bf16_training_follows_the_losses_of_fp32(run, corpus, tmp_path):
    options = tiny_run(corpus, tmp_path, precision="bf16", stop_stage="train")
    samevoice("train", "ecapa_c512", **options)
    full, reduced = (read_json(each / "model" / "model.json")["about"] for each in (run, tmp_path))
    assert reduced["hardware"] == "CPU, bf16"
    for one, other in zip(full["history"][1:], reduced["history"][1:], strict=True):
        assert one["loss"] != other["loss"] == pytest.approx(one["loss"], rel=0.03)

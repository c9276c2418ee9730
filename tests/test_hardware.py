"""The choice of device and precision, on machines that are stood in for."""

import pytest
import torch

from samevoice.errors import UserError
from samevoice.runtime import hardware
from samevoice.runtime.hardware import choose_hardware


@pytest.fixture
def warnings(monkeypatch, tmp_path):
    """What is said on a machine where CUDA fails, and that so far shows no GPU."""

    def fail():
        raise RuntimeError("The NVIDIA driver on your system is too old (found 12020). Please")

    said = []
    monkeypatch.setattr(hardware, "_warn_once", said.append)
    monkeypatch.setattr(hardware, "GPU_FILES", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.cuda, "init", fail)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return said


@pytest.mark.parametrize("seen_by", ["nvml", "its file"])
def test_a_gpu_that_cannot_be_used_is_named(warnings, seen_by, monkeypatch, tmp_path):
    if seen_by == "nvml":
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    else:
        (tmp_path / "nvidia0").touch()
    choose_hardware("cpu")
    assert not warnings
    assert not choose_hardware("auto").is_gpu
    assert "too old (found 12020)" in warnings[0]
    with pytest.raises(UserError, match="too old"):
        choose_hardware("cuda")


def test_nothing_is_said_of_a_gpu_that_is_absent_or_hidden(warnings, monkeypatch, tmp_path):
    choose_hardware()
    (tmp_path / "nvidia0").touch()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    choose_hardware()
    assert not warnings


@pytest.mark.parametrize(
    ("features", "has_onednn", "precision"),
    [
        pytest.param("avx512_bf16", True, "bf16", id="Zen 4"),
        pytest.param("bf16 sve_bf16", True, "bf16", id="Graviton 3"),
        pytest.param("bf16", False, "fp32", id="M2"),
        pytest.param("bf16", True, "fp32", id="M2 under Linux"),
        pytest.param("avx512_bf16", False, "fp32", id="without oneDNN"),
        pytest.param("avx2", True, "fp32", id="Zen 3"),
    ],
)
def test_auto_takes_bf16_only_where_it_is_fast(features, has_onednn, precision, monkeypatch):
    capabilities = dict.fromkeys(features.split(), True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: has_onednn)
    assert choose_hardware("cpu").precision == precision

import copy

import pytest
import torch
from torch import nn

from samevoice.training import muon
from samevoice.training.checkpoints import load_checkpoint, save_checkpoint
from samevoice.training.muon import Muon, orthogonalised
from samevoice.training.progress import Progress

OPTIONS = {"lr": 0.02, "weight_decay": 0.5}


def weights(*shapes):
    torch.manual_seed(0)
    return nn.ParameterList(torch.randn(shape) for shape in shapes)


def take_steps(parameters, optimizers, steps):
    for step in steps:
        torch.manual_seed(step + 1)
        for weight in parameters:
            weight.grad = torch.randn_like(weight)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = OPTIONS["lr"] / (step + 1)
            optimizer.step()


@pytest.mark.parametrize("has_bf16", [False, True])
def test_matrices_follow_torchs_muon_and_the_rest_its_adamw(has_bf16, monkeypatch):
    monkeypatch.setattr(muon, "has_native_bf16", lambda device: has_bf16)
    start = weights((8, 24), (8, 24), (24, 8), (8,), (5, 8))
    ours, stock = list(copy.deepcopy(start)), list(copy.deepcopy(start))
    groups = [{"params": ours[:4]}, {"params": ours[4:], "weight_decay": 0.1}]
    take_steps(ours, [Muon(groups, **OPTIONS)], range(5))
    oracles = [
        torch.optim.Muon(stock[:3], **OPTIONS, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(stock[3:4], **OPTIONS),
        torch.optim.AdamW(stock[4:], weight_decay=0.1),
    ]
    take_steps(stock, oracles, range(5))
    # torch orthogonalises in bf16, whose rounding is all that the matrices may differ by.
    tolerances = [0.03] * 3 + [1e-4] * 2
    for first, own, expected, tolerance in zip(start, ours, stock, tolerances, strict=True):
        assert (own - expected).norm() < tolerance * (expected - first).norm()


def test_singular_values_end_near_1_and_a_zero_matrix_stays_zero():
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(6, 20), full_matrices=False)
    skewed = left * torch.logspace(0, -2, 6) @ right
    even, zero = orthogonalised(torch.stack([skewed, 0 * skewed]), steps=5).float()
    assert (left.T @ even @ right.T).diag().tolist() == pytest.approx([1] * 6, abs=0.35)
    assert not zero.any()


def test_a_convolution_is_a_matrix_and_a_weight_without_a_gradient_rests():
    kernel, idle = weights((4, 3, 5), (4, 4))
    matrix, before = nn.Parameter(kernel.detach().flatten(1).clone()), idle.detach().clone()
    take_steps([kernel], [Muon([kernel, idle], **OPTIONS)], range(2))
    take_steps([matrix], [Muon([matrix], **OPTIONS)], range(2))
    assert torch.equal(kernel.flatten(1), matrix)
    assert torch.equal(idle, before)


def test_a_checkpoint_resumes_exactly(tmp_path):
    def fresh():
        modules = weights((8, 24), (8,), (5, 8))
        groups = [{"params": list(modules)[:2]}, {"params": list(modules)[2:]}]
        return {"modules": modules, "optimizer": Muon(groups, **OPTIONS)}

    whole, resumed = fresh(), fresh()
    take_steps(whole["modules"], [whole["optimizer"]], range(3))
    save_checkpoint(tmp_path / "stage.ckpt", Progress(), whole)
    load_checkpoint(tmp_path / "stage.ckpt", resumed, is_averaging=False)
    for parts in (whole, resumed):
        take_steps(parts["modules"], [parts["optimizer"]], range(3, 6))
    assert all(map(torch.equal, whole["modules"], resumed["modules"]))

"""Muon (Jordan et al., 2024) for the encoder's matrices, and AdamW for all else.

torch's own Muon takes matrices only, one at a time, and always multiplies in bf16, which is a slow
loop on a CPU that lacks it.
"""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.optimizer import ParamsT

from samevoice.runtime.hardware import has_native_bf16

QUINTIC = (3.4445, -4.7750, 2.0315)
# About the root mean square of AdamW's updates, so that one rate serves both (arXiv 2502.16982).
UPDATE_SIZE = 0.2


class Muon(torch.optim.Optimizer):
    """Each matrix of the first parameter group moves along its orthogonalised momentum.

    A convolution counts as a matrix with a row for each output. Vectors, and the later groups (the
    classifier), take AdamW's step. `weight_decay` is decoupled, as in AdamW.

    >>> layer = torch.nn.Linear(4, 3)
    >>> optimizer = Muon(layer.parameters(), lr=0.01)
    >>> layer(torch.ones(4)).sum().backward()
    >>> optimizer.step()
    >>> sorted(optimizer.state[layer.weight]), sorted(optimizer.state[layer.bias])
    (['momentum_buffer'], ['exp_avg', 'exp_avg_sq', 'step'])
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float,
        weight_decay: float = 0.0,
        momentum: float = 0.95,
        ns_steps: int = 5,
    ) -> None:
        if min(lr, weight_decay) < 0 or not 0 <= momentum < 1 or ns_steps < 1:
            raise ValueError(
                "lr and weight_decay must be 0 or more, momentum from 0 to below 1, "
                "and ns_steps at least 1"
            )
        own = {"lr": lr, "weight_decay": weight_decay, "momentum": momentum, "ns_steps": ns_steps}
        # `fused` tells torch to load AdamW's step counts onto the weights' device.
        super().__init__(params, own | {"fused": True})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape, others = defaultdict(list), []
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if weight.ndim > 1 and group is self.param_groups[0]:
                    by_shape[weight.shape].append(weight)
                else:
                    others.append(weight)
            for matrices in by_shape.values():
                self._muon_step(matrices, group)
            self._adamw_step(others, group)

    def _muon_step(self, weights: list[Any], group: dict[str, Any]) -> None:
        """`weights` have one shape, so they share their matrix products."""
        directions = []
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
            average = self.state[weight]["momentum_buffer"]
            average.lerp_(weight.grad, 1 - group["momentum"])
            directions.append(weight.grad.lerp(average, group["momentum"]).flatten(1))
        updates = orthogonalised(torch.stack(directions), group["ns_steps"])
        rate = group["lr"] * UPDATE_SIZE * math.sqrt(max(updates.shape[1:]))
        for weight, update in zip(weights, updates, strict=True):
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.reshape_as(weight), alpha=rate)

    def _adamw_step(self, weights: list[Any], group: dict[str, Any]) -> None:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight] = {
                    "step": torch.zeros((), device=weight.device),
                    "exp_avg": torch.zeros_like(weight),
                    "exp_avg_sq": torch.zeros_like(weight),
                }
        states = [self.state[weight] for weight in weights]
        adamw(
            weights,
            grads=[weight.grad for weight in weights],
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )


def orthogonalised(matrices: Tensor, steps: int) -> Tensor:
    """Newton-Schulz steps that bring the singular values of (count, rows, columns) near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT, steps).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    x = x.bfloat16() if has_native_bf16(x.device) else x
    linear, cubic, quintic = QUINTIC
    for _ in range(steps):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x

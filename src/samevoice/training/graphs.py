"""Replay the forward and backward pass as a CUDA graph, which spares thousands of launches."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from samevoice.training.batches import Batch

EAGER_STEPS = 2


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Batch
    loss: Tensor


class GraphedBackpropagation:
    """Stands in for `backpropagate`, which must set `.grad` and never wait for the device.

    There is a graph for each shape of batch. They share their memory and their gradients.
    """

    def __init__(self, backpropagate: Callable[[Batch], Tensor], parameters: list[nn.Parameter]):
        self.backpropagate, self.parameters = backpropagate, parameters
        self.gradients = [torch.zeros_like(parameter) for parameter in parameters]
        self.recordings: dict[torch.Size, _Recording] = {}
        self.pool, self.stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        self.shapes_seen: set[torch.Size] = set()
        self.steps = 0

    def __call__(self, batch: Batch) -> Tensor:
        shape, self.steps = batch.waves.shape, self.steps + 1
        if shape not in self.shapes_seen or self.steps <= EAGER_STEPS:
            # Libraries plan and compile on first use, which cannot happen while recording.
            self.shapes_seen.add(shape)
            return self._on_own_stream(self.backpropagate, batch)
        if shape not in self.recordings:
            self._on_own_stream(self._record, batch)
        graph, inputs, loss = self.recordings[shape]
        for kept, new in zip(inputs, batch, strict=True):
            if kept is not None and new is not None:
                kept.copy_(new)
        graph.replay()
        for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
            parameter.grad = gradient
        return loss

    def _on_own_stream(self, work: Callable[[Batch], Tensor], batch: Batch) -> Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = work(batch)
        torch.cuda.current_stream().wait_stream(self.stream)
        return loss

    def _record(self, batch: Batch) -> Tensor:
        inputs = Batch._make(None if tensor is None else tensor.clone() for tensor in batch)
        graph = torch.cuda.CUDAGraph()
        # A graph's pool cannot take over the memory that the eager steps have left cached.
        torch.cuda.empty_cache()
        # The loader's threads go on copying to the device meanwhile.
        graph.capture_begin(self.pool, capture_error_mode="thread_local")
        loss = self.backpropagate(inputs)
        used = [i for i, parameter in enumerate(self.parameters) if parameter.grad is not None]
        fresh = [self.parameters[i].grad for i in used]
        torch._foreach_copy_([self.gradients[i] for i in used], fresh)  # type: ignore[arg-type]
        graph.capture_end()
        self.recordings[batch.waves.shape] = _Recording(graph, inputs, loss)
        return loss

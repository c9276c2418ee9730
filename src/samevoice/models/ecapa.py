"""ECAPA-TDNN (Desplanques, Thienpondt and Demuynck, 2020), time-major and exact under padding.

Activations stay (batch, time, channels), so each convolution is one matrix product.
"""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn


class RealFrames:
    """Which frames of a padded batch are real. Without `frames`, all of them are."""

    def __init__(self, size: int, frames: Tensor | None) -> None:
        self.frames, self.is_real = frames, None
        if frames is not None:
            self.is_real = (torch.arange(size, device=frames.device) < frames[:, None])[..., None]

    def mean(self, x: Tensor) -> Tensor:
        if self.is_real is None:
            return (_time_sum(x) / x.shape[1]).to(x.dtype)
        return (self.is_real.mT.to(x.dtype) @ x) / self.is_real.sum(dim=1, keepdim=True)

    def softmax(self, x: Tensor) -> Tensor:
        real = x if self.is_real is None else x.where(self.is_real, -torch.inf)
        return real.softmax(dim=1, dtype=torch.float32)

    def reflect(self, x: Tensor, width: int) -> Tensor:
        """Extend each clip by its mirror image, at its own end rather than the batch's."""
        if self.frames is None:
            return torch.cat([x[:, 1 : width + 1].flip(1), x, x[:, -width - 1 : -1].flip(1)], dim=1)
        last = self.frames[:, None] - 1
        time = torch.arange(-width, x.shape[1] + width, device=x.device).abs()
        rows = (last - (last - time).abs()).clamp(min=0)
        rows = rows + x.shape[1] * torch.arange(x.shape[0], device=x.device)[:, None]
        return nn.functional.embedding(rows, x.flatten(0, 1))


class Tdnn(nn.Module):
    """Convolution over time, ReLU and batch norm."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.kernel, self.dilation = kernel, dilation
        self.linear = nn.Linear(kernel * inputs, outputs)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor, real_frames: RealFrames, stride: int | None = None) -> Tensor:
        taps = [x]
        if self.kernel > 1:
            padded = real_frames.reflect(x, self.dilation * (self.kernel // 2))
            taps = [padded.narrow(1, tap * self.dilation, x.shape[1]) for tap in range(self.kernel)]
        if stride:
            taps = [tap[:, ::stride] for tap in taps]
        x = torch.cat(taps, dim=2) if self.kernel > 1 else taps[0]
        return self.norm(self.linear(x.flatten(0, 1)).relu_()).unflatten(0, x.shape[:2])


class Res2Net(nn.Module):
    """Splits the channels into groups; each also sees the output of the group before it."""

    def __init__(self, channels: int, scale: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.width = channels // scale
        self.groups = nn.ModuleList(
            Tdnn(self.width, self.width, kernel, dilation) for _ in range(scale - 1)
        )

    def forward(self, x: Tensor, real_frames: RealFrames) -> Tensor:
        untouched, *parts = x.split(self.width, dim=2)
        outputs: list[Tensor] = []
        for group, part in zip(self.groups, parts, strict=True):
            outputs.append(group(part + outputs[-1] if outputs else part, real_frames))
        return torch.cat([untouched, *outputs], dim=2)


class SeRes2Block(nn.Module):
    def __init__(self, channels: int, kernel: int, dilation: int, scale: int, squeeze: int) -> None:
        super().__init__()
        self.before = Tdnn(channels, channels)
        if scale > 1:
            self.dilated: nn.Module = Res2Net(channels, scale, kernel, dilation)
        else:
            self.dilated = Tdnn(channels, channels, kernel, dilation)
        self.after = Tdnn(channels, channels)
        self.gate = None
        if squeeze:
            self.gate = nn.Sequential(
                nn.Linear(channels, squeeze), nn.ReLU(), nn.Linear(squeeze, channels), nn.Sigmoid()
            )

    def forward(self, x: Tensor, real_frames: RealFrames) -> Tensor:
        for layer in (self.before, self.dilated, self.after):
            x = layer(x, real_frames)
        return x if self.gate is None else x * self.gate(real_frames.mean(x))


class AttentivePooling(nn.Module):
    """The mean and standard deviation over time, weighted by attention."""

    def __init__(self, channels: int, hidden: int, per_channel: bool, global_context: bool) -> None:
        super().__init__()
        self.local = nn.Linear(channels, hidden)
        # The context is the same at every frame, so it is projected once for each clip.
        self.context = nn.Linear(2 * channels, hidden, bias=False) if global_context else None
        self.norm = nn.BatchNorm1d(hidden)
        self.energy = nn.Linear(hidden, channels if per_channel else 1)

    def forward(self, x: Tensor, real_frames: RealFrames) -> Tensor:
        # Moments are taken about the plain mean, where they lose no digits to cancellation.
        # They do not depend on that centre, so it needs no gradient.
        mean = real_frames.mean(x)
        centre = mean.detach()
        centred = x - centre
        hidden = self.local(x)
        if self.context is not None:
            deviation = _root(real_frames.mean(centred * centred))
            hidden = hidden + self.context(torch.cat([mean, deviation], dim=2))
        hidden = self.norm(hidden.relu().flatten(0, 1)).tanh().view_as(hidden)
        weighted = real_frames.softmax(self.energy(hidden)) * centred
        shift = _time_sum(weighted)
        variance = _time_sum(weighted * centred) - shift.square()
        return torch.cat([centre + shift, _root(variance)], dim=2)[:, 0]


def _time_sum(x: Tensor) -> Tensor:
    if torch.compiler.is_exporting():
        # ONNX Runtime is slow to sum along a middle axis; a product is not.
        return torch.ones_like(x[:, :, :1]).mT @ x
    return x.sum(dim=1, keepdim=True)


def _root(variance: Tensor) -> Tensor:
    return variance.float().clamp(min=1e-12).sqrt()


class Ecapa(nn.Module):
    """The defaults are the paper's; the options after `lin_neurons` give its ablations.

    Features of shape (batch, frames, input_size) give (batch, 1, lin_neurons).
    SpeechBrain's own network is `residuals="plain", embedding_norm=False`. With a `stride`, the
    first layer keeps one frame in that many, which divides the work of every layer.

    >>> Ecapa(input_size=80, channels=64)(torch.randn(2, 200, 80)).shape
    torch.Size([2, 1, 192])
    """

    exact_under_padding = True

    def __init__(
        self,
        input_size: int,
        channels: int = 1024,
        mfa_channels: int = 1536,
        attention_channels: int = 128,
        kernel_sizes: Sequence[int] = (5, 3, 3, 3),
        dilations: Sequence[int] = (1, 2, 3, 4),
        lin_neurons: int = 192,
        res2net_scale: int = 8,
        se_channels: int = 128,
        residuals: Literal["summed", "plain", "none"] = "summed",
        aggregate_layers: bool = True,
        attention_per_channel: bool = True,
        global_context: bool = True,
        embedding_norm: bool = True,
        stride: int | None = None,
    ) -> None:
        super().__init__()
        if not 0 < res2net_scale <= channels or channels % res2net_scale:
            raise ValueError(f"channels must be a positive multiple of {res2net_scale}")
        if residuals not in ("summed", "plain", "none"):
            raise ValueError("residuals must be summed, plain or none")
        if stride is not None and stride < 1:
            raise ValueError("stride must be at least 1")
        self.residuals, self.aggregate_layers, self.stride = residuals, aggregate_layers, stride
        self.widest_padding = max(dilations) * (max(kernel_sizes) // 2)
        self.stem = Tdnn(input_size, channels, kernel_sizes[0], dilations[0])
        self.blocks = nn.ModuleList(
            SeRes2Block(channels, kernel, dilation, res2net_scale, se_channels)
            for kernel, dilation in zip(kernel_sizes[1:], dilations[1:], strict=True)
        )
        self.mfa = Tdnn(channels * (len(self.blocks) if aggregate_layers else 1), mfa_channels)
        self.pooling = AttentivePooling(
            mfa_channels, attention_channels, attention_per_channel, global_context
        )
        self.pooled_norm = nn.BatchNorm1d(2 * mfa_channels)
        self.embedding = nn.Linear(2 * mfa_channels, lin_neurons)
        self.embedding_norm = nn.BatchNorm1d(lin_neurons) if embedding_norm else nn.Identity()

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        """SpeechBrain's convention: `lengths` are shares of the padded length."""
        size = features.shape[1]
        frames = None if lengths is None else (lengths * size).round().long()
        real_frames = RealFrames(size, frames)
        x = self.stem(features, real_frames, self.stride)
        if self.stride:
            real_frames = self._left_by_stride(x, frames, self.stride)
        outputs = []
        for block in self.blocks:
            output = block(x, real_frames)
            outputs.append(output if self.residuals == "none" else output + x)
            x = x + outputs[-1] if self.residuals == "summed" else outputs[-1]
        x = torch.cat(outputs, dim=2) if self.aggregate_layers else outputs[-1]
        x = self.mfa(x, real_frames)
        pooled = self.pooled_norm(self.pooling(x, real_frames))
        return self.embedding_norm(self.embedding(pooled))[:, None]

    def _left_by_stride(self, x: Tensor, frames: Tensor | None, stride: int) -> RealFrames:
        batch, size = x.shape[:2]
        if frames is not None:
            return RealFrames(size, (frames + stride - 1) // stride)
        # Only the masked path can mirror a clip that has fewer frames than its padding.
        if torch.compiler.is_exporting() or size <= self.widest_padding:
            return RealFrames(size, torch.full((batch,), size, device=x.device))
        return RealFrames(size, None)

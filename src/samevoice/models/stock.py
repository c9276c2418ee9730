"""SpeechBrain's features and normalisation as one front end."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

# `InputNormalization` keeps these outside its state dict.
STATISTICS = ("glob_mean", "glob_std", "count")


def is_front_end(features: type) -> bool:
    """Whether a class takes waves, lengths and an augmentation, and not the waves alone."""
    if features.__module__.startswith("speechbrain.") or not hasattr(features, "forward"):
        return False
    try:
        inspect.signature(features.forward).bind("self", "waves", "lengths", "augment")
    except TypeError:
        return False
    return True


class StockFeatures(nn.Module):
    """`features` turns (batch, samples) into (batch, time, size); `mean_var_norm` follows it.

    Global statistics are saved with the weights. Outside training, no clip sees another's.

    >>> from speechbrain.lobes.features import Fbank
    >>> from speechbrain.processing.features import InputNormalization
    >>> front_end = StockFeatures(Fbank(n_mels=24), InputNormalization(norm_type="sentence"))
    >>> front_end(torch.randn(3, 16000))[0].shape
    torch.Size([3, 101, 24])
    """

    glob_mean: Tensor
    glob_std: Tensor

    def __init__(self, features: Callable[..., Any], mean_var_norm: Any = None) -> None:
        super().__init__()
        self.features, self.mean_var_norm = features, mean_var_norm
        self.takes_lengths = is_front_end(type(features))
        self.norm_type = getattr(mean_var_norm, "norm_type", None)
        if self.norm_type == "global":
            with torch.no_grad():
                size = self._unnormalised(torch.linspace(-1, 1, 8000)[None], None)[0].shape[2:]
            self.register_buffer("glob_mean", torch.zeros(size))
            self.register_buffer("glob_std", torch.ones(size))
            self.register_buffer("count", torch.tensor(0))
            self.keep_statistics()

    def keep_statistics(self) -> None:
        """Take over the global statistics that `mean_var_norm` has gathered or loaded."""
        if self.norm_type == "global" and self.mean_var_norm.glob_mean.numel():
            for name in STATISTICS:
                kept, value = getattr(self, name), getattr(self.mean_var_norm, name)
                kept.copy_(torch.as_tensor(value).detach().reshape(kept.shape))

    def forward(
        self,
        waves: Tensor,
        lengths: Tensor | None = None,
        augment: Callable[[Tensor], Tensor] | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Zero-padded waves and their samples, to (batch, time, size) and their frames."""
        with torch.autocast(waves.device.type, enabled=False):
            features, frames = self._unnormalised(waves, lengths)
            if self.mean_var_norm is not None:
                features = self._normalised(features, frames)
            return features if augment is None else augment(features), frames

    def _unnormalised(self, waves: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
        if self.takes_lengths:
            return self.features(waves, lengths, None)
        features = self.features(waves)
        if lengths is None:
            return features, None
        return features, (lengths / waves.shape[1] * features.shape[1]).ceil().long()

    def _normalised(self, features: Tensor, frames: Tensor | None) -> Tensor:
        norm = self.mean_var_norm
        if self.norm_type == "batch":
            norm.norm_type = "batch" if self.training else "sentence"
        if self.norm_type == "global":
            if not self.training:
                scale = self.glob_std.clamp(min=norm.epsilon) if norm.std_norm else 1
                return (features - self.glob_mean) / scale
            for name in STATISTICS:
                setattr(norm, name, getattr(self, name).clone())
        if frames is not None:
            features = norm(features, frames / features.shape[1])
        elif _needs_lengths(norm):
            features = norm(features, features.new_ones(features.shape[0]))
        else:
            features = norm(features)
        if self.training:
            self.keep_statistics()
        return features


def _needs_lengths(norm: Any) -> bool:
    parameters = inspect.signature(getattr(norm, "forward", norm)).parameters
    return "lengths" in parameters and parameters["lengths"].default is inspect.Parameter.empty

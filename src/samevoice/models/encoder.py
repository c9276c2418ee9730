"""Waveforms to embeddings: any features, followed by any SpeechBrain-style embedding model."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class SpeakerEncoder(nn.Module):
    """16 kHz waves of shape (batch, samples), at a full scale of 1, to (batch, size).

    >>> from samevoice.models.features import MelFeatures
    >>> from samevoice.models.hubert import TimeMean
    >>> SpeakerEncoder(MelFeatures(n_mels=24), TimeMean())(torch.randn(2, 8000)).shape
    torch.Size([2, 24])
    """

    language_directions: Tensor | None

    def __init__(
        self, compute_features: nn.Module, embedding_model: nn.Module, projected_out: int = 0
    ) -> None:
        """`projected_out` makes room for that many language directions in the weights."""
        super().__init__()
        self.compute_features, self.embedding_model = compute_features, embedding_model
        self.register_buffer("language_directions", None)
        if projected_out:
            self.language_directions = torch.zeros(projected_out, self.embedding_size())

    @property
    def exact_under_padding(self) -> bool:
        """Whether clips of different lengths may share a batch. Stock models never may."""
        return all(getattr(part, "exact_under_padding", False) for part in self.children())

    def begin_step(self) -> list[nn.Parameter]:
        """Draw the parts that sit out the next training step, and return their parameters."""
        drop_layers = getattr(self.compute_features, "drop_layers", None)
        return [] if drop_layers is None else drop_layers()

    def forward(
        self,
        waves: Tensor,
        lengths: Tensor | None = None,
        augment: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        """Zero-padded (batch, samples), and each clip's samples, to (batch, size)."""
        features, frames = self.compute_features(waves, lengths, augment)
        shares = [] if frames is None else [frames / features.shape[1]]
        embeddings = self.embedding_model(features, *shares).flatten(1).float()
        if self.language_directions is None:
            return embeddings
        along = (embeddings[:, None] * self.language_directions).sum(dim=2, keepdim=True)
        return embeddings - (along * self.language_directions).sum(dim=1)

    @torch.no_grad()
    def embedding_size(self) -> int:
        was_training = self.training
        device = next(self.parameters()).device
        size = self.eval()(torch.linspace(-1, 1, 8000, device=device)[None]).shape[1]
        self.train(was_training)
        return size


class PretrainedEncoder(SpeakerEncoder):
    """The encoder as `SpeakerRecognition` calls it, with lengths as shares of the longest."""

    def forward(self, waves: Tensor, shares: Tensor) -> Tensor:  # type: ignore[override]
        lengths = (shares * waves.shape[1]).round().long()
        if not self.exact_under_padding:
            clips = (wave[None, :length] for wave, length in zip(waves, lengths, strict=True))
            return torch.stack([SpeakerEncoder.forward(self, clip) for clip in clips])
        is_real = torch.arange(waves.shape[1], device=waves.device) < lengths[:, None]
        return super().forward(waves * is_real, lengths)[:, None]

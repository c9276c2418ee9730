"""Training heads. Each turns embeddings and their labels into a loss, and is dropped afterwards."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def count_hits(tally: Tensor, scores: Tensor, labels: Tensor) -> None:
    """Add to a head's counts of right answers and of all answers, which stay on the device."""
    tally[0].add_((scores.argmax(dim=1) == labels).sum())
    tally[1].add_(len(labels))


class LinearHead(nn.Linear):
    """One linear layer and cross-entropy: (batch, size) and (batch,) labels to a loss in nats.

    >>> LinearHead(8, classes=3)(torch.randn(2, 8), torch.tensor([0, 2]), torch.tensor(1.0)).shape
    torch.Size([])
    """

    tally: Tensor

    def __init__(self, embedding_size: int, classes: int) -> None:
        super().__init__(embedding_size, classes)
        self.register_buffer("tally", torch.zeros(2), persistent=False)

    def scores(self, embeddings: Tensor) -> Tensor:
        return super().forward(embeddings).float()

    def forward(self, embeddings: Tensor, labels: Tensor, ramp: Tensor) -> Tensor:  # type: ignore[override]
        scores = self.scores(embeddings)
        count_hits(self.tally, scores, labels)
        return functional.cross_entropy(scores, labels)


class AngularMarginHead(nn.Module):
    """AAM-softmax: the angle to a clip's own speaker counts as `margin` wider than it is.

    With `sub_centres`, each speaker has several centres and the nearest counts. With `top_k`, the
    angles to that many nearest wrong speakers count as `top_k_margin` narrower. Margins are in
    radians. Embeddings of shape (batch, size) and (batch,) labels give one loss, in nats.

    >>> head = AngularMarginHead(embedding_size=8, classes=3)
    >>> clips, labels = head.weight.detach(), torch.arange(3)
    >>> bool(head(clips, labels, ramp=torch.tensor(1.0)) >= head(clips, labels, torch.tensor(0.0)))
    True
    """

    tally: Tensor

    def __init__(
        self,
        embedding_size: int,
        classes: int,
        margin: float = 0.2,
        scale: float = 30.0,
        sub_centres: int = 1,
        top_k: int = 0,
        top_k_margin: float = 0.06,
    ) -> None:
        super().__init__()
        self.margin, self.scale, self.sub_centres = margin, scale, sub_centres
        self.top_k, self.top_k_margin = min(top_k, classes - 1), top_k_margin
        self.weight = nn.Parameter(torch.empty(classes * sub_centres, embedding_size))
        nn.init.xavier_uniform_(self.weight)
        self.register_buffer("tally", torch.zeros(2), persistent=False)

    def scores(self, embeddings: Tensor) -> Tensor:
        """The cosine to each speaker, of shape (batch, classes)."""
        # In bf16 a cosine near 1 is too coarse to take an angle from.
        with torch.autocast(embeddings.device.type, enabled=False):
            cosines = functional.normalize(embeddings) @ functional.normalize(self.weight).T
        return cosines.unflatten(1, (-1, self.sub_centres)).amax(dim=2)

    def forward(self, embeddings: Tensor, labels: Tensor, ramp: Tensor) -> Tensor:
        """`ramp` scales the margins, from 0 to 1."""
        cosines = self.scores(embeddings)
        count_hits(self.tally, cosines, labels)
        own = labels[:, None]
        margin = self.margin * ramp
        own_cosine = cosines.gather(1, own)
        # Past pi the cosine would rise again, so there the penalty goes on as a straight line.
        past_pi = own_cosine <= torch.cos(math.pi - margin)
        straight = own_cosine - margin * margin.sin()
        widened = torch.where(past_pi, straight, _turn(own_cosine, margin))
        logits = cosines.scatter(1, own, widened)
        if self.top_k:
            rivals = cosines.detach().scatter(1, own, -2.0).topk(self.top_k).indices
            narrowed = _turn(cosines.gather(1, rivals), -self.top_k_margin * ramp)
            logits = logits.scatter(1, rivals, narrowed)
        return functional.cross_entropy(self.scale * logits, labels)


def _turn(cosine: Tensor, angle: Tensor) -> Tensor:
    sine = (1 - cosine.square()).clamp(min=1e-7).sqrt()
    return cosine * angle.cos() - sine * angle.sin()


class LanguageAdversary(nn.Module):
    """Learns to name the language, while the encoder gets the reverse of its gradient."""

    def __init__(self, embedding_size: int, languages: int, weight: float) -> None:
        super().__init__()
        self.weight = weight
        self.hidden = nn.Sequential(nn.Linear(embedding_size, embedding_size), nn.ReLU())
        self.head = LinearHead(embedding_size, languages)

    def forward(self, embeddings: Tensor, languages: Tensor, ramp: Tensor) -> Tensor:
        # Only the direction is scored, so the encoder must not win by changing the length.
        directions = functional.normalize(embeddings) * math.sqrt(embeddings.shape[1])
        reversed_ = _ReverseGradient.apply(directions, self.weight * ramp)
        return self.head(self.hidden(reversed_), languages, ramp)


class _ReverseGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(weight)
        return x.view_as(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return -context.saved_tensors[0] * gradient, None

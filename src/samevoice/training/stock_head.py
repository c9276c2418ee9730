"""SpeechBrain's `classifier` and `compute_cost`, either or both, as one head."""

from typing import Any

import torch
from speechbrain.lobes.models import ECAPA_TDNN, ResNet
from speechbrain.nnet import losses
from torch import Tensor, nn

from samevoice.config.descriptions import Description, arguments_of, build, tag_of
from samevoice.config.settings import Settings
from samevoice.config.supplied import with_classes
from samevoice.errors import UserError
from samevoice.models.heads import AngularMarginHead, count_hits

# As in SpeechBrain's ECAPA and ResNet recipes.
MARGIN, SCALE = 0.2, 30
GIVE_COSINES = (ECAPA_TDNN.Classifier, ResNet.Classifier, AngularMarginHead)


def head_of(settings: Settings, embedding_size: int, classes: int) -> nn.Module:
    described, cost = with_classes([settings.classifier, settings.compute_cost], classes)
    if str(tag_of(described)).startswith("!name:"):
        classifier = build(described)(embedding_size, classes)
        if cost is None:
            return classifier
    else:
        classifier = build(_taking(described, embedding_size))
    if settings.margin_ramp and not settings.language_adversary:
        raise UserError("SpeechBrain's losses have a fixed margin. Set margin_ramp to null.")
    head = StockHead(classifier, build(cost))
    with torch.no_grad():
        outputs = head.eval().scores(torch.ones(2, embedding_size)).shape[-1]
    if outputs < classes:
        raise UserError(
            f"classifier has {outputs} outputs for {classes} speakers. "
            "Give their number as !ref <out_n_neurons>."
        )
    return head.train()


def _taking(described: Description, size: int) -> Description:
    """A pasted classifier names the embedding size of the recipe that it came from."""
    sizes, arguments = (
        {"input_size": size, "input_shape": [None, None, size]},
        arguments_of(described),
    )
    given = {key: value for key, value in sizes.items() if key in arguments}
    return {tag_of(described): arguments | given} if given else described


class StockHead(nn.Module):
    """Without `compute_cost`, cosines get AAM-softmax and other scores cross-entropy."""

    tally: Tensor

    def __init__(self, classifier: Any, compute_cost: Any) -> None:
        super().__init__()
        gives_cosines = isinstance(classifier, GIVE_COSINES)
        if compute_cost is None and gives_cosines:
            compute_cost = losses.LogSoftmaxWrapper(losses.AdditiveAngularMargin(MARGIN, SCALE))
        self.classifier, self.compute_cost = classifier, compute_cost or losses.nll_loss
        self.scale = getattr(classifier, "scale", SCALE) if gives_cosines else 1
        self.register_buffer("tally", torch.zeros(2), persistent=False)
        is_angular = isinstance(getattr(compute_cost, "loss_fn", None), losses.AngularMargin)
        gives_log_probabilities = any("Softmax" in type(p).__name__ for p in classifier.modules())
        if is_angular and (gives_log_probabilities or isinstance(classifier, nn.Linear)):
            raise UserError(
                "An angular compute_cost needs cosines, which this classifier does not give. "
                "Use ECAPA_TDNN.Classifier, or set compute_cost to null."
            )

    def scores(self, embeddings: Tensor) -> Tensor:
        """(batch, size) to (batch, 1, classes). Our own heads leave their margins out."""
        if hasattr(self.classifier, "scores"):
            return self.classifier.scores(embeddings)[:, None]
        return self.classifier(embeddings[:, None])

    def forward(self, embeddings: Tensor, labels: Tensor, ramp: Tensor) -> Tensor:
        with torch.autocast(embeddings.device.type, enabled=False):
            scores = self.scores(embeddings)
            count_hits(self.tally, scores[:, 0], labels)
            if getattr(self.compute_cost, "func", self.compute_cost) is losses.nll_loss:
                scores = (self.scale * scores).log_softmax(dim=2)
            return self.compute_cost(scores, labels[:, None], scores.new_ones(len(labels)))

"""What a stage of training has achieved so far, with the weights that it may hand back."""

from dataclasses import dataclass, field
from typing import Any

from torch import nn

from samevoice.io.weights import Weights, weights_of


@dataclass
class Progress:
    epochs_done: int = 0
    step: int = 0
    loss_sum: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    average: Weights = field(default_factory=dict)
    averaged_epochs: list[int] = field(default_factory=list)
    best: Weights = field(default_factory=dict)
    best_epoch: int = 0
    # The epoch's right answers and all its answers.
    tally: list[float] = field(default_factory=lambda: [0.0, 0.0])
    # Each number of processes that has trained it.
    ranks: list[int] = field(default_factory=list)

    def note_if_best(self, modules: nn.Module) -> None:
        """Remember the epoch just done unless the best so far had a lower validation EER."""
        eers = {row["epoch"]: row["valid_eer"] for row in self.history}
        if not self.best or eers[self.epochs_done] <= eers[self.best_epoch]:
            self.best, self.best_epoch = weights_of(modules), self.epochs_done

    def add_to_average(self, modules: nn.Module) -> None:
        self.averaged_epochs.append(self.epochs_done)
        for name, value in weights_of(modules).items():
            if name in self.average and value.is_floating_point():
                value = self.average[name].lerp(value, 1 / len(self.averaged_epochs))
            self.average[name] = value

"""Drive any `lr_annealing`: one of ours, or one of SpeechBrain's in the way its recipes do."""

import inspect
from copy import deepcopy
from typing import Any

from torch.optim import Optimizer

PLAIN = (int, float, str, list, type(None))


class Annealing:
    """A function of the step and the total, or None for a constant rate."""

    def __init__(self, schedule: Any, optimizer: Optimizer) -> None:
        self.schedule, self.optimizer = schedule, optimizer

    def before_batch(self, done: int, total: int) -> None:
        if self.schedule is not None:
            self.set_rate(self.schedule(done, total))

    def after_update(self) -> None:
        pass

    def after_epoch(self, epoch: int, error: float) -> None:
        """`error` is the validation EER, or failing that the loss."""

    def set_rate(self, rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = float(rate)


class StockAnnealing(Annealing):
    """SpeechBrain's schedulers share no interface, but their arguments tell when each is due."""

    def __init__(self, schedule: Any, optimizer: Optimizer) -> None:
        super().__init__(schedule, optimizer)
        self.takes, self.updates = _arguments(schedule), 0
        self.at_first = deepcopy(self._attributes())

    @staticmethod
    def suits(schedule: Any) -> bool:
        known = (["opt"], ["current_epoch"], ["metric_value"], ["optim_list"])
        return hasattr(schedule, "on_batch_end") or _arguments(schedule)[:1] in known

    def before_batch(self, done: int, total: int) -> None:
        if hasattr(self.schedule, "on_batch_end"):
            self.schedule.on_batch_end(self.optimizer)

    def after_update(self) -> None:
        self.updates += 1
        if self.takes == ["opt", "num_updates"]:
            self.schedule(self.optimizer, self.updates)
        elif self.takes[:1] == ["opt"]:
            self.schedule(self.optimizer)

    def after_epoch(self, epoch: int, error: float) -> None:
        given = {
            "current_epoch": epoch,
            "metric_value": float(error),
            "current_loss": float(error),
            "optim_list": [self.optimizer],
        }
        if self.takes and self.takes[0] in given:
            _, rate = self.schedule(**{name: given[name] for name in self.takes if name in given})
            self.set_rate(rate)

    def state_dict(self) -> dict[str, Any]:
        """All that has changed, since the schedulers' own savers leave some of it out."""
        now = self._attributes()
        changed = {name: value for name, value in now.items() if value != self.at_first.get(name)}
        return {"updates": self.updates, "attributes": changed}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.updates = state["updates"]
        vars(self.schedule).update(state["attributes"])

    def _attributes(self) -> dict[str, Any]:
        return {k: value for k, value in vars(self.schedule).items() if isinstance(value, PLAIN)}


def annealing_of(schedule: Any, optimizer: Optimizer) -> Annealing:
    kind = StockAnnealing if StockAnnealing.suits(schedule) else Annealing
    return kind(schedule, optimizer)


def _arguments(schedule: Any) -> list[str]:
    return list(inspect.signature(schedule).parameters) if callable(schedule) else []

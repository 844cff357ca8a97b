"""Replay: one head, plain cross-entropy and a class-balanced memory. It is ESA's control."""

from torch import Tensor

from esa.engine.loop import Trained
from esa.engine.memory import balanced


class BalancedReplay(Trained):
    name, title = "er_balanced", "Replay"
    look = "#0072B2", "s"
    revision = 1

    def remember(self) -> Tensor:
        return balanced(self.pool.labels, self.settings.memory)

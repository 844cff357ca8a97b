"""Replay: one head, plain cross-entropy and a class-balanced memory. It is ESA's control."""

from torch import Tensor

from esa.methods.loop import Trained
from esa.methods.memory import balanced


class BalancedReplay(Trained):
    revision = 1

    def remember(self) -> Tensor:
        return balanced(self.pool.labels, self.settings.memory)

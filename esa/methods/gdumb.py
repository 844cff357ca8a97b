"""GDumb (Prabhu, Torr and Dokania, 2020): keep a balanced memory, and train a new network on it alone."""

from torch import Tensor

from esa.methods.memory import balanced
from esa.methods.retrained import Retrained


class GDumb(Retrained):
    revision = 1

    def choose(self, labels: Tensor) -> Tensor:
        return balanced(labels, self.settings.memory)

"""GDumb: keep a balanced memory, and train a new network on it alone."""

from torch import Tensor

from esa.engine.memory import balanced
from esa.engine.retrained import Retrained


class GDumb(Retrained):
    name, title = "gdumb", "GDumb"
    citation = "Prabhu, Torr and Dokania, 2020"
    look = "#882255", "p"
    search = {"epochs": (2, 4, 8, 16, 32, 64, 128, 256)}
    revision = 1

    def choose(self, labels: Tensor) -> Tensor:
        return balanced(labels, self.settings.memory)

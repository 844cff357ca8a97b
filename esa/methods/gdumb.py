"""GDumb: keep a balanced memory, and train a new network on it alone."""

from typing import TypeAlias

from torch import Tensor

from esa.engine.memory import balanced, herd
from esa.engine.retrained import Retrained
from esa.engine.settings import BalancedSettings


class GDumb(Retrained):
    name, title = "gdumb", "GDumb"
    citation = "Prabhu, Torr and Dokania, 2020"
    look = "#882255", "p"
    search = {"epochs": (2, 4, 8, 16, 32, 64, 128, 256)}
    revision = 1

    Settings: TypeAlias = BalancedSettings

    def choose(self, images: Tensor, labels: Tensor) -> Tensor:
        if not getattr(self.settings, "herding", False):  # A subclass's settings need not extend these.
            return balanced(labels, self.settings.memory)
        # It has no trained network while it chooses, so it herds the stem's features, or else the pixels.
        inputs = self.encode(images).flatten(1)
        return balanced(labels, self.settings.memory, lambda rows, count: rows[herd(inputs[rows].float(), count)])

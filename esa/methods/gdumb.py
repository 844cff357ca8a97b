"""GDumb: keep a balanced memory, and train a new network on it alone."""

from typing import TypeAlias

from torch import Tensor

from esa.data.catalog import ByRecipe
from esa.engine.learner import Setup
from esa.engine.memory import balanced, herd, herds
from esa.engine.retrained import Retrained
from esa.engine.settings import BalancedSettings


class GDumb(Retrained):
    name, title = "gdumb", "GDumb"
    citation = "Prabhu, Torr and Dokania, 2020"
    look = "#882255", "p"
    search = {"epochs": (2, 4, 8, 16, 32, 64, 128, 256)}
    revision = 1

    Settings: TypeAlias = BalancedSettings

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        """It trains on K images only, and so needs more passes for a useful number of steps."""
        longer = {"epochs": 4 * setup.options["epochs"]}
        published = {"network": "gdumb-mlp", "lr": 0.05, "epochs": 128, "batch": 16, "momentum": 0.9}
        published |= {"weight_decay": 1e-6, "schedule": "restarts", "clip": 10, "augment": "crop"}
        return {
            "cpu": {"epochs": 8, "batch": 128} if setup.data.memory >= 1000 else {"epochs": 32, "batch": 64},
            "convnet": longer,
            "deep": longer,
            "resnet": {"epochs": 256},
            "split-mnist": published,
        }

    def choose(self, labels: Tensor) -> Tensor:
        if not herds(self.settings):
            return balanced(labels, self.settings.memory)
        # It has no trained network while it chooses, so it herds the stem's features, or else the pixels.
        inputs = self.encode(self.memory_images).flatten(1)
        return balanced(labels, self.settings.memory, lambda rows, count: rows[herd(inputs[rows].float(), count)])

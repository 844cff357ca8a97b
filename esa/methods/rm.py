"""Rainbow Memory, offline: exemplars spread evenly from certain to uncertain."""

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.checks import added
from esa.data.catalog import ByRecipe
from esa.engine.batches import Drawing, shuffle
from esa.engine.learner import Setup
from esa.engine.loop import Trained
from esa.engine.memory import balanced, exemplars, quotas
from esa.engine.perturb import perturbations
from esa.engine.settings import BalancedSettings


def uncertainty(votes: Tensor) -> Tensor:
    """1 − the share of the most common vote. `votes` is perturbations × images."""
    return 1 - F.one_hot(votes).sum(0).amax(1) / len(votes)


def spread(candidates: int, count: int) -> Tensor:
    """`count` ranks at even steps. Whole steps would keep only the easiest of a small class."""
    return torch.arange(count) * candidates // count


class RainbowMemory(Trained):
    name, title = "rm", "RM"
    citation = "Bang et al., 2021"
    look = "#E69F00", "h"
    # Its authors' schedule and augmentation, the last two where it trains on pixels.
    search = {"schedule": ("cosine", "restarts"), "autoaugment": (False, True), "cutmix": (0.0, 0.5)}
    revision = 1

    class Settings(BalancedSettings):
        batches: Drawing = added("halves")
        """Its authors give the memory half of each batch."""
        by_uncertainty: bool = True
        """After the first task, choose exemplars by uncertainty. Otherwise `herding` decides."""

    settings: Settings

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        """Its schedule and augmentation are part of the published method. The rate is lower with many classes."""
        augmentation = {"autoaugment": True, "cutmix": 0.5}
        rate = 0.03 if (setup.data.classes or 0) >= 100 else 0.05
        on_pixels = augmentation | {"lr": rate, "schedule": "restarts", "weight_decay": 1e-4}
        return {"convnet": on_pixels, "resnet": on_pixels, "pycil": augmentation}

    def remember(self) -> Tensor:
        labels, capacity = self.pool.labels, self.settings.memory
        if len(self.counts) == 1 or not self.settings.by_uncertainty:
            return exemplars(self)

        # A class that keeps all of its samples, or none, needs no ranking.
        sizes = labels.bincount()
        shares = torch.tensor(quotas(sizes.tolist(), capacity))
        contested = self.pool.rows[((shares > 0) & (shares < sizes))[labels]]
        doubt = torch.zeros(len(labels))
        for rows in contested.split(4096) if len(contested) else ():
            votes = [self.scores(copies).argmax(1) for copies in perturbations(self.pool.images[rows])]
            doubt[rows] = uncertainty(torch.stack(votes))

        def pick(rows: Tensor, count: int) -> Tensor:
            rows = shuffle(rows)  # Twelve votes leave many ties.
            return rows[doubt[rows].argsort(stable=True)][spread(len(rows), count)]

        return balanced(labels, capacity, pick)

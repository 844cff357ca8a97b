"""Rainbow Memory (Bang et al., 2021), offline: exemplars spread evenly from certain to uncertain."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.methods.loop import Trained, half_and_half, shuffle
from esa.methods.memory import balanced, quotas
from esa.methods.perturb import perturbations


def uncertainty(votes: Tensor) -> Tensor:
    """1 − the share of the most common vote. `votes` is perturbations × images."""
    return 1 - F.one_hot(votes).sum(0).amax(1) / len(votes)


def spread(candidates: int, count: int) -> Tensor:
    """`count` ranks at even steps. Whole steps would keep only the easiest of a small class."""
    return torch.arange(count) * candidates // count


class RainbowMemory(Trained):
    class Settings(Trained.Settings):
        by_uncertainty: bool = True
        """Choose exemplars by uncertainty. Otherwise at random."""

    settings: Settings
    revision = 1

    def batches(self) -> Sequence[Tensor]:
        return half_and_half(self.pool, self.settings.batch)

    def remember(self) -> Tensor:
        labels, capacity = self.pool.labels, self.settings.memory
        if len(self.counts) == 1 or not self.settings.by_uncertainty:
            return balanced(labels, capacity)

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

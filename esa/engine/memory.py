"""Memory policies: which rows of the pool to keep."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from esa.engine.batches import NO_ROWS, shuffle
from esa.engine.loop import Trained
from esa.engine.network import evaluate
from esa.engine.settings import BalancedSettings, LoopSettings
from esa.streams import generator, rng


def quotas(sizes: list[int], capacity: int) -> list[int]:
    """Equal shares of the memory. What a small class cannot use goes to the others."""
    shares = [0] * len(sizes)
    for done, label in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[label] = min(sizes[label], capacity // (len(sizes) - done))
        capacity -= shares[label]
    return shares


def by_class(labels: Tensor) -> tuple[Tensor, ...]:
    """The rows of each class, in their order."""
    return labels.argsort(stable=True).split(labels.bincount().tolist())


def at_random(rows: Tensor, count: int) -> Tensor:
    return shuffle(rows)[:count]


def balanced(labels: Tensor, capacity: int, pick: Callable[[Tensor, int], Tensor] = at_random) -> Tensor:
    """A class-balanced memory. `pick` chooses a class's exemplars among its rows."""
    classes = by_class(labels)
    shares = quotas([len(rows) for rows in classes], capacity)
    return torch.cat([NO_ROWS, *(pick(rows, share) for rows, share in zip(classes, shares, strict=True) if share)])


def herd(features: Tensor, count: int) -> Tensor:
    """iCaRL's herding: each pick brings the mean of the picks nearest to the mean of all."""
    features = F.normalize(features.cpu())
    mean, total = features.mean(0), torch.zeros(features.shape[1])
    half_squares = features.square().sum(1) / 2
    picks = []
    for step in range(1, min(count, len(features)) + 1):
        picks.append(int((features @ (step * mean - total) - half_squares).nan_to_num(neginf=-torch.inf).argmax()))
        total += features[picks[-1]]
        half_squares[picks[-1]] = torch.inf
    return torch.tensor(picks, dtype=torch.long)


def herded(learner: Trained, features: Tensor | None = None) -> Tensor:
    """A class-balanced memory, each class herded on the pool's features: those given, or the present ones."""
    pool = learner.pool
    if features is None:
        features = evaluate(learner.net, pool.inputs, features=True)

    def pick(rows: Tensor, count: int) -> Tensor:
        # A class with no new samples is still in herding order, so it keeps a prefix.
        return rows[:count] if rows[-1] < pool.remembered else rows[herd(features[rows], count)]

    return balanced(pool.labels, learner.settings.memory, pick)


def herds(settings: LoopSettings) -> bool:
    return isinstance(settings, BalancedSettings) and settings.herding


def exemplars(learner: Trained, features: Tensor | None = None) -> Tensor:
    """A class-balanced memory, chosen as the setting `herding` says."""
    if herds(learner.settings):
        return herded(learner, features)
    return balanced(learner.pool.labels, learner.settings.memory)


class Reservoir:
    """Every sample offered so far is held with the same chance (Vitter, 1985)."""

    def __init__(self, capacity: int, held: int, offered: int) -> None:
        self.capacity, self.offered = capacity, offered
        self.slots = list(range(held))
        self._rows: Tensor | None = None

    def offer(self, rows: Iterable[int]) -> list[int]:
        """Offer each row once, and return those that got in."""
        admitted = []
        for row in rows:
            self.offered += 1
            if len(self.slots) < self.capacity:
                self.slots.append(row)
            elif (slot := int(rng().random() * self.offered)) < self.capacity:
                self.slots[slot] = row
            else:
                continue
            admitted.append(row)
            self._rows = None
        return admitted

    @property
    def rows(self) -> Tensor:
        if self._rows is None:
            self._rows = torch.from_numpy(np.array(self.slots, dtype=np.int64))
        return self._rows

    def draw(self, count: int) -> Tensor:
        return self.rows.index_select(0, torch.randperm(len(self.slots), generator=generator())[:count])

"""AutoAugment's policy for CIFAR-10 (Cubuk et al., 2019), applied to a whole epoch's images at once."""

import math

import torch
from torch import Tensor

from esa.engine.batches import Pool, look_up, shuffle
from esa.streams import OwnDraws, generator

# A draw of the policy costs many small operations, however few its images. Those that share one are taken from all
# over the epoch, so one draw for each step still gives every batch dozens of different ones.
IMAGES_PER_DRAW = 128
FEWEST_DRAWS = 16


def autoaugmented(images: Tensor) -> Tensor:
    from torchvision.transforms import v2  # Slow to import, and most runs never need it.

    policy = v2.AutoAugment(v2.AutoAugmentPolicy.CIFAR10, fill=128)
    order = shuffle(torch.arange(len(images)))
    draws = min(max(len(images) // IMAGES_PER_DRAW, FEWEST_DRAWS), len(images))
    with OwnDraws():
        changed = torch.cat([policy(group) for group in look_up(images, order).tensor_split(draws)])
    return look_up(changed, order.argsort())


class Views:
    """One epoch's changed copies of the pool. An exemplar has as many as half-and-half batches would show."""

    def __init__(self, pool: Pool, halves: bool) -> None:
        self.copies = torch.ones_like(pool.rows)
        if halves and pool.remembered:
            self.copies[: pool.remembered] = max(math.ceil(len(pool.task_rows) / pool.remembered), 1)
        self.first = self.copies.cumsum(0) - self.copies
        self.images = autoaugmented(look_up(pool.inputs, pool.rows.repeat_interleave(self.copies)))

    def __getitem__(self, rows: Tensor) -> Tensor:
        which = torch.rand(len(rows), generator=generator()) * self.copies[rows]
        return look_up(self.images, self.first[rows] + which.long())

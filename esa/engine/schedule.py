"""The learning rate over one task."""

import math
from collections.abc import Sequence
from typing import Literal

Schedule = Literal["constant", "cosine", "linear", "restarts", "steps"]
WARM_UP = 0.05


def rate(schedule: Schedule, epoch: float, epochs: int, milestones: Sequence[int] = (), warm_up: int = 0) -> float:
    """The share of the full learning rate after `epoch` epochs, which may be a fraction."""
    if epoch < warm_up:
        return epoch / warm_up * rate(schedule, epoch, epochs, milestones)
    done = epoch / epochs
    if schedule == "steps":
        return 0.1 ** sum(epoch >= each for each in milestones)
    if schedule == "linear":
        return min(1, done / WARM_UP) * (1 - done)
    if schedule == "cosine":
        return min(1, done / WARM_UP) * (1 + math.cos(math.pi * done)) / 2
    if schedule == "restarts":
        # GDumb's and RM's: one epoch at a tenth, then cosines of 1, 2, 4 … epochs down to a hundredth.
        whole = int(epoch)
        if whole == 0:
            return 0.1
        length = 2 ** (whole.bit_length() - 1)
        return 0.01 + 0.99 * (1 + math.cos(math.pi * (whole - length) / length)) / 2
    return 1.0

"""What a learner may see during a task, and the ways of drawing batches from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from esa.streams import generator

Drawing = Literal["shuffled", "halves"]
NO_ROWS = torch.zeros(0, dtype=torch.long)


@dataclass(frozen=True)
class Pool:
    """All that a learner may see during a task: its memory, then the task. Batches are rows of it."""

    images: Tensor
    inputs: Tensor
    """What the network takes, on its device: the images, or the stem's features."""
    labels: Tensor
    remembered: int

    @property
    def rows(self) -> Tensor:
        return torch.arange(len(self.labels))

    @property
    def task_rows(self) -> Tensor:
        return torch.arange(self.remembered, len(self.labels))


@dataclass(slots=True)
class Batch:
    inputs: Tensor
    labels: Tensor
    rows: Tensor
    parts: list[int]
    """The sizes of the stream batch and of each replayed batch after it."""
    mixed: bool = False
    features: Tensor = NO_ROWS
    """What the head was given, with its gradient. It is filled in before the loss is asked for."""


def beside(tensor: Tensor, values: Tensor) -> Tensor:
    """The values on the tensor's device, without making each step wait for a GPU to finish the one before."""
    return values.to(tensor.device, non_blocking=tensor.is_cuda)


def look_up(table: Tensor, rows: Tensor) -> Tensor:
    return table.index_select(0, beside(table, rows))


def shuffle(rows: Tensor) -> Tensor:
    return rows[torch.randperm(len(rows), generator=generator())]


def shuffled_batches(rows: Tensor, size: int) -> Sequence[Tensor]:
    """Batches of nearly equal size, so that no leftover sample takes a whole step."""
    return shuffle(rows).tensor_split(math.ceil(len(rows) / size)) if len(rows) else []


def half_and_half(pool: Pool, size: int, rows: Tensor | None = None) -> Sequence[Tensor]:
    """One pass over the task, each batch matched by as many exemplars from the cycled memory.

    `size` counts the task's samples, as in ER, so both take the same number of steps. `rows` narrows the pool.
    """
    rows = pool.rows if rows is None else rows
    memory, task = rows[rows < pool.remembered], rows[rows >= pool.remembered]
    if not len(memory) or not len(task):
        return shuffled_batches(rows, size)
    stream = shuffled_batches(task, size)
    cycled = torch.cat([shuffle(memory) for _ in range(math.ceil(len(task) / len(memory)))])
    return [torch.cat(pair) for pair in zip(stream, cycled[: len(task)].tensor_split(len(stream)), strict=True)]


def log_shares(labels: Tensor, batches: Sequence[Tensor], classes: int) -> Tensor:
    """The log of each class's share of these batches. A class that none holds counts as drawn once."""
    drawn = labels[torch.cat(list(batches))].bincount(minlength=classes)
    return (drawn.clamp_min(1) / drawn.sum()).log()


def balanced_draw(labels: Tensor, count: int) -> Tensor:
    """Rows drawn with replacement, so that every class is equally likely."""
    return torch.multinomial((1 / labels.bincount())[labels], count, replacement=True, generator=generator())


def balanced_batches(labels: Tensor, size: int) -> Sequence[Tensor]:
    """One epoch of as many rows as there are labels, with every class equally likely."""
    return balanced_draw(labels, len(labels)).tensor_split(math.ceil(len(labels) / size))

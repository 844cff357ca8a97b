"""Labelled images as the inputs of a learner's head."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import torch
from torch import Tensor


@dataclass(frozen=True)
class Sample:
    ids: Sequence[str] = ()
    labels: Sequence[str] = ()
    inputs: Tensor = field(default_factory=lambda: torch.zeros(0))
    """Images, or with SLDA their features. A model file before version 4 has images with SLDA too."""

    def __len__(self) -> int:
        return len(self.ids)

    def where(self, wanted: Iterable[bool]) -> "Sample":
        rows = list(wanted)
        ids, labels = (list(compress(each, rows)) for each in (self.ids, self.labels))
        return Sample(ids, labels, self.inputs[torch.tensor(rows, dtype=torch.bool)])

    def first(self, count: int) -> "Sample":
        return self.where(row < count for row in range(len(self)))

    def relabelled(self, changes: Mapping[str, str | None]) -> "Sample":
        """`changes` gives image ids their new labels. With None, an image goes."""
        labels = [changes.get(image, old) or "" for image, old in zip(self.ids, self.labels, strict=True)]
        return replace(self, labels=labels).where(map(bool, labels))

    def __add__(self, other: "Sample") -> "Sample":
        if not self or not other:
            return self or other
        return Sample(
            [*self.ids, *other.ids], [*self.labels, *other.labels], torch.cat([self.inputs, other.inputs])
        )

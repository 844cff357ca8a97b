"""Which images a model has met, and the few that it keeps aside to be measured on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from esa.classifier.intake import Intake, Item
from esa.data.dataset import draw, image_id
from esa.engine.learner import Task
from esa.engine.state import State

HELD_ONE_IN = 10
MOST_HELD_ONE_IN = 5  # Of one update's images, while a class catches up.


@dataclass(frozen=True)
class Ledger:
    labels: dict[str, str] = field(default_factory=dict)
    """The label of each image id, learned or held out."""
    held: Task = field(default_factory=lambda: Task(torch.zeros(0, dtype=torch.uint8), []))

    @property
    def learned(self) -> set[str]:
        return set(self.labels) - {image_id(image.permute(1, 2, 0).numpy()) for image in self.held.images}

    def to_hold(self, items: Sequence[Item], most: int) -> list[Item]:
        """Enough of the new items for a tenth of each class to be held out, up to `most` images."""
        met, held, by_class = Counter(self.labels.values()), Counter(self.held.labels), defaultdict(list)
        for item in sorted(items, key=lambda item: draw("held", item.id)):
            by_class[item.label].append(item)
        chosen = []
        for name, new in by_class.items():
            wanted = min((met[name] + len(new)) // HELD_ONE_IN, most) - held[name]
            chosen += new[: min(wanted, len(new) // MOST_HELD_ONE_IN)]
        return chosen

    def including(self, intake: Intake, held: Sequence[Item]) -> "Ledger":
        parts = [self.held, *intake.portions(held)]
        kept = Task(torch.cat([part.images for part in parts]), [name for part in parts for name in part.labels])
        return Ledger(self.labels | {item.id: item.label for item in intake.items}, kept)

    def state(self, classes: Sequence[str]) -> State:
        columns = {name: column for column, name in enumerate(classes)}
        ids = np.array([int(each[1:], 16) for each in self.labels], np.uint64).view(np.int64)
        return {
            "ids": torch.from_numpy(ids),
            "labels": torch.tensor([columns[name] for name in self.labels.values()], dtype=torch.int32),
            "held_images": self.held.images,
            "held_labels": list(self.held.labels),
        }

    @classmethod
    def of(cls, state: State, classes: Sequence[str]) -> "Ledger":
        ids: Tensor = state["ids"]
        pairs = zip(ids.numpy().view(np.uint64).tolist(), state["labels"].tolist(), strict=True)
        labels = {f"i{number:016x}": classes[column] for number, column in pairs}
        return cls(labels, Task(state["held_images"], state["held_labels"]))

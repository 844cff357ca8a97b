"""Which images a model has met, and the few that it keeps aside to be measured on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from esa.classifier.intake import Intake, Item
from esa.data.dataset import draw, image_id
from esa.data.scenes import Scenes, stacked, thumbnail
from esa.engine.learner import Task
from esa.engine.state import State

HELD_ONE_IN = 10
MOST_HELD_ONE_IN = 5  # Of one update's images, while a class catches up.
MOST_COMPARED = 100  # Evaluated images per class, since each is compared with the whole class.


@dataclass(frozen=True)
class Ledger:
    labels: dict[str, str] = field(default_factory=dict)
    """The label of each image id, learned or held out."""
    held: Task = field(default_factory=lambda: Task(torch.zeros(0, dtype=torch.uint8), []))
    thumbnails: dict[str, bytes] = field(default_factory=dict)
    """To find near-copies by. A file of version 1 has none."""

    @property
    def learned(self) -> set[str]:
        return set(self.labels) - {item.id for item in self.held_items}

    @property
    def held_items(self) -> list[Item]:
        pictures = zip(self.held.images.numpy(), self.held.labels, strict=True)
        pixels = ((picture.transpose(1, 2, 0), label) for picture, label in pictures)
        return [Item(image_id(each), label, "", 0, thumbnail(each)) for each, label in pixels]

    def _thumbnails_by_class(self, among: Collection[str]) -> dict[str, list[bytes]]:
        by_class = defaultdict(list)
        for name, each in self.thumbnails.items():
            if name in among:
                by_class[self.labels[name]].append(each)
        return by_class

    def to_hold(self, items: Sequence[Item], most: int) -> list[Item]:
        """Enough of the new items for a tenth of each class to be held out, up to `most`. Bursts stay whole."""
        met, held = Counter(self.labels.values()), Counter(self.held.labels)
        earlier, chosen = self._thumbnails_by_class(self.labels), []
        for name, new in _by_class(items).items():
            room = min(most - held[name], len(new) // MOST_HELD_ONE_IN)
            if (wanted := min((met[name] + len(new)) // HELD_ONE_IN - held[name], room)) > 0:
                scenes = Scenes(stacked([item.thumbnail for item in new] + earlier[name]))
                chosen += [new[row] for row in scenes.whole(list(range(len(new))), wanted, room)]
        return chosen

    def near_copies(self, evaluated: Sequence[Item]) -> int:
        """About how many of these items have a near-copy among the learned images."""
        learned, found = self._thumbnails_by_class(self.learned), 0.0
        for name, items in _by_class(evaluated).items():
            sample = [item.thumbnail for item in items[:MOST_COMPARED]]
            scenes = Scenes(stacked(sample + learned[name]))
            found += len(items) * float(
                np.mean([max(scenes.near(row)) >= len(sample) for row in range(len(sample))])
            )
        return round(found)

    def including(self, intake: Intake, held: Sequence[Item]) -> "Ledger":
        parts = [self.held, *intake.portions(held)]
        kept = Task(torch.cat([part.images for part in parts]), [name for part in parts for name in part.labels])
        labels = self.labels | {item.id: item.label for item in intake.items}
        return Ledger(labels, kept, self.thumbnails | {item.id: item.thumbnail for item in intake.items})

    def relabelled(self, changes: Mapping[str, str | None]) -> "Ledger":
        """`changes` gives image ids their new labels. With None, an image is forgotten."""
        labels = {image: name for image, old in self.labels.items() if (name := changes.get(image, old))}
        held = {row: labels[item.id] for row, item in enumerate(self.held_items) if item.id in labels}
        thumbnails = {image: each for image, each in self.thumbnails.items() if image in labels}
        return Ledger(labels, Task(self.held.images[list(held)], list(held.values())), thumbnails)

    def releasing(self, classes: Collection[str]) -> tuple["Ledger", Task]:
        """The ledger without these classes' held-out images, and those images."""
        chosen = torch.tensor([name in classes for name in self.held.labels], dtype=torch.bool)
        kept, released = (
            Task(self.held.images[rows], list(compress(self.held.labels, rows))) for rows in (~chosen, chosen)
        )
        return Ledger(self.labels, kept, self.thumbnails), released

    def state(self, classes: Sequence[str]) -> State:
        columns = {name: column for column, name in enumerate(classes)}
        ids = np.array([int(each[1:], 16) for each in self.labels], np.uint64).view(np.int64)
        return {
            "ids": torch.from_numpy(ids),
            "labels": torch.tensor([columns[name] for name in self.labels.values()], dtype=torch.int32),
            "held_images": self.held.images,
            "held_labels": list(self.held.labels),
            "thumbnails": stacked(self.thumbnails.values()),  # Those of the last ids.
        }

    @classmethod
    def of(cls, state: State, classes: Sequence[str]) -> "Ledger":
        ids: Tensor = state["ids"]
        pairs = zip(ids.numpy().view(np.uint64).tolist(), state["labels"].tolist(), strict=True)
        labels = {f"i{number:016x}": classes[column] for number, column in pairs}
        rows = state.get("thumbnails", stacked([])).numpy()
        thumbnails = dict(zip(list(labels)[len(labels) - len(rows) :], map(bytes, rows), strict=True))
        return cls(labels, Task(state["held_images"], state["held_labels"]), thumbnails)


def _by_class(items: Sequence[Item]) -> dict[str, list[Item]]:
    """Each class's items, in an order drawn from their content."""
    by_class = defaultdict(list)
    for item in sorted(items, key=lambda item: draw("held", item.id)):
        by_class[item.label].append(item)
    return by_class

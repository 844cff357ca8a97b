"""Which images a model has met, and the few that it keeps aside to be measured on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from esa.classifier.intake import Intake, Item
from esa.classifier.reading import Reading
from esa.data.dataset import draw, image_id
from esa.engine.learner import Task
from esa.engine.state import State
from esa.images import likeness
from esa.images.decoding import Unreadable
from esa.images.pictures import each_file
from esa.images.scenes import Scenes, stacked, thumbnail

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
    likenesses: dict[str, bytes] = field(default_factory=dict)
    """To know an image again by. A file before version 3 has none."""

    @property
    def learned(self) -> set[str]:
        return set(self.labels) - {item.id for item in self.held_items}

    @property
    def held_items(self) -> list[Item]:
        pictures = zip(self.held.images.numpy(), self.held.labels, strict=True)
        pixels = ((picture.transpose(1, 2, 0), label) for picture, label in pictures)
        return [Item(image_id(each), label, thumbnail=thumbnail(each)) for each, label in pixels]

    def recognise(self, intake: Intake) -> None:
        """Give each of its images that the model has met the id that it was met under."""
        new, met = [item for item in intake.items if item.id not in self.labels], list(self.likenesses)
        found = likeness.matches(
            [item.likeness for item in new], [item.slack for item in new], list(self.likenesses.values())
        )
        ids = {item.id: met[rows[0]] for item, rows in zip(new, found, strict=True) if rows}
        if len(self.likenesses) < len(self.labels):
            ids |= self._met_formerly([item for item in new if item.id not in ids], intake.reading)
        intake.identify(intake.items, ids)

    def _met_formerly(self, items: Sequence[Item], reading: Reading) -> dict[str, str]:
        """Images without a likeness are known by the pixels of their time, or to within rounding by a thumbnail."""

        def traces(path: Path) -> tuple[list[str], bytes]:
            views = reading.former_pixels(path)
            return [image_id(pixels) for pixels in views], thumbnail(views[0])

        ids, unsure = {}, {}
        for item, found in zip(items, each_file(traces, [Path(item.path) for item in items]), strict=True):
            if isinstance(found, Unreadable):
                continue
            if known := [image for image in found[0] if image in self.labels]:
                ids[item.id] = known[0]
            else:
                unsure[item.id] = found[1]
        old = [image for image in self.thumbnails if image not in self.likenesses]
        near = likeness.matches(list(unsure.values()), [1] * len(unsure), [self.thumbnails[each] for each in old])
        return ids | {image: old[rows[0]] for image, rows in zip(unsure, near, strict=True) if rows}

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
        thumbnails = self.thumbnails | {item.id: item.thumbnail for item in intake.items}
        return Ledger(labels, kept, thumbnails, self.likenesses | {item.id: item.likeness for item in intake.items})

    def relabelled(self, changes: Mapping[str, str | None]) -> "Ledger":
        """`changes` gives image ids their new labels. With None, an image is forgotten."""
        labels = {image: name for image, old in self.labels.items() if (name := changes.get(image, old))}
        held = {row: labels[item.id] for row, item in enumerate(self.held_items) if item.id in labels}
        thumbnails, likenesses = (
            {image: each for image, each in pictures.items() if image in labels}
            for pictures in (self.thumbnails, self.likenesses)
        )
        return Ledger(labels, Task(self.held.images[list(held)], list(held.values())), thumbnails, likenesses)

    def releasing(self, classes: Collection[str]) -> tuple["Ledger", Task]:
        """The ledger without these classes' held-out images, and those images."""
        chosen = torch.tensor([name in classes for name in self.held.labels], dtype=torch.bool)
        kept, released = (
            Task(self.held.images[rows], list(compress(self.held.labels, rows))) for rows in (~chosen, chosen)
        )
        return replace(self, held=kept), released

    def state(self, classes: Sequence[str]) -> State:
        columns = {name: column for column, name in enumerate(classes)}
        ids = np.array([int(each[1:], 16) for each in self.labels], np.uint64).view(np.int64)
        return {
            "ids": torch.from_numpy(ids),
            "labels": torch.tensor([columns[name] for name in self.labels.values()], dtype=torch.int32),
            "held_images": self.held.images,
            "held_labels": list(self.held.labels),
            "thumbnails": stacked(self.thumbnails.values()),  # These two are of the last ids.
            "likenesses": stacked(self.likenesses.values(), likeness.BYTES),
        }

    @classmethod
    def of(cls, state: State, classes: Sequence[str]) -> "Ledger":
        ids: Tensor = state["ids"]
        pairs = zip(ids.numpy().view(np.uint64).tolist(), state["labels"].tolist(), strict=True)
        labels = {f"i{number:016x}": classes[column] for number, column in pairs}
        thumbnails, likenesses = (
            dict(zip(list(labels)[len(labels) - len(rows) :], map(bytes, rows.numpy()), strict=True))
            for rows in (state["thumbnails"], state["likenesses"])
        )
        return cls(labels, Task(state["held_images"], state["held_labels"]), thumbnails, likenesses)


def _by_class(items: Sequence[Item]) -> dict[str, list[Item]]:
    """Each class's items, in an order drawn from their content."""
    by_class = defaultdict(list)
    for item in sorted(items, key=lambda item: draw("held", item.id)):
        by_class[item.label].append(item)
    return by_class

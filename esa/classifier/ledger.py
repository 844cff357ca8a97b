"""Which images a model has met, and the few that it keeps aside to be measured on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from esa.classifier.intake import Intake, Item
from esa.classifier.reading import Reading
from esa.classifier.sample import Sample
from esa.data.dataset import draw, image_id
from esa.images import likeness
from esa.images.decoding import Unreadable
from esa.images.pictures import each_file
from esa.images.scenes import Scenes, is_blank, stacked, thumbnail
from esa.plumbing.statefile import State

HELD_ONE_IN = 10
MOST_HELD_ONE_IN = 5  # Of one update's images, while a class catches up.
MOST_COMPARED = 100  # Evaluated images per class, since each is compared with the whole class.


@dataclass(frozen=True)
class Ledger:
    labels: dict[str, str] = field(default_factory=dict)
    """The label of each image id, learned or held out."""
    held: Sample = field(default_factory=Sample)
    named: Sample = field(default_factory=Sample)
    """Some of the images that were last named for evaluation. They are not among `labels`."""
    thumbnails: dict[str, bytes] = field(default_factory=dict)
    """To find near-copies by. A file of version 1 has none."""
    likenesses: dict[str, bytes] = field(default_factory=dict)
    """To know an image again by. A file before version 3 has none."""
    examples: dict[str, bytes] = field(default_factory=dict)
    """A few small pictures of each class, as WebP."""

    @property
    def learned(self) -> set[str]:
        return set(self.labels) - set(self.held.ids)

    @property
    def held_items(self) -> list[Item]:
        held = zip(self.held.ids, self.held.labels, strict=True)
        return [
            Item(image, label, thumbnail=self.thumbnails[image])
            for image, label in held
            if image in self.thumbnails
        ]

    @cached_property
    def with_blanks(self) -> set[str]:
        """The classes that have blank images."""
        return {self.labels[image] for image, each in self.thumbnails.items() if is_blank(each)}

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

    def including(self, items: Sequence[Item], held: Sample, examples: Mapping[str, bytes]) -> "Ledger":
        """`held` are all the held-out images, old and new."""
        return Ledger(
            self.labels | {item.id: item.label for item in items},
            held,
            self.named.relabelled({item.id: None for item in items}),
            self.thumbnails | {item.id: item.thumbnail for item in items},
            self.likenesses | {item.id: item.likeness for item in items},
            {**self.examples, **examples},
        )

    def relabelled(self, changes: Mapping[str, str | None]) -> "Ledger":
        """`changes` gives image ids their new labels. With None, an image is forgotten."""
        labels = {image: name for image, old in self.labels.items() if (name := changes.get(image, old))}

        def kept(pictures: dict[str, Any]) -> dict[str, Any]:
            return {image: each for image, each in pictures.items() if image in labels}

        held, named = self.held.relabelled(changes), self.named.relabelled(changes)
        return Ledger(labels, held, named, kept(self.thumbnails), kept(self.likenesses), kept(self.examples))

    def regrouped(self, into: Mapping[str, str | None]) -> "Ledger":
        labels = chain(self.labels.items(), zip(self.named.ids, self.named.labels, strict=True))
        return self.relabelled({image: into[name] for image, name in labels if name in into})

    def state(self, classes: Sequence[str]) -> State:
        columns = {name: column for column, name in enumerate(classes)}
        ids = np.array([int(each[1:], 16) for each in self.labels], np.uint64).view(np.int64)
        return {
            "ids": torch.from_numpy(ids),
            "labels": torch.tensor([columns[name] for name in self.labels.values()], dtype=torch.int32),
            "held": vars(self.held),
            "named": vars(self.named),
            "examples": {image: stacked([each], 1) for image, each in self.examples.items()},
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
        examples = {image: each.numpy().tobytes() for image, each in state["examples"].items()}
        return cls(labels, Sample(**state["held"]), Sample(**state["named"]), thumbnails, likenesses, examples)


def _by_class(items: Sequence[Item]) -> dict[str, list[Item]]:
    """Each class's items, in an order drawn from their content."""
    by_class = defaultdict(list)
    for item in sorted(items, key=lambda item: draw("held", item.id)):
        by_class[item.label].append(item)
    return by_class

"""Labelled image files, decoded once into a scratch file, so that memory does not grow with the folder."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from esa.classifier.features import encoded
from esa.classifier.origins import Origin, guess_warnings, origins
from esa.classifier.reading import Reading
from esa.classifier.sample import Sample
from esa.data.dataset import image_id
from esa.engine.learner import Learner
from esa.images import likeness
from esa.images.decoding import Unreadable
from esa.images.folders import labelled_files
from esa.images.names import similar_names
from esa.images.pictures import NEARLY_BLACK, darkness_warnings, each_file
from esa.images.scenes import thumbnail
from esa.plumbing.files import PathLike, naming
from esa.plumbing.progress import counted

PORTION_IMAGES = 8192
PORTION_BYTES = 2**27
SCRATCH_BYTES = 2**30
UNLABELLED = "it has no checked label, or lies outside the classes' folders"


@dataclass(frozen=True, order=True, slots=True)
class Item:
    id: str
    """The digest of its pixels when the model first met it."""
    label: str
    path: str = ""
    offset: int = 0
    """Where its pixels lie in the scratch file. Past that file's limit, they are decoded again."""
    thumbnail: bytes = b""
    likeness: bytes = b""
    slack: float = 0.0
    origin: Origin = Origin.FAIR


@dataclass(frozen=True)
class Names:
    """A model's classes, and the names that some of them used to have."""

    classes: Sequence[str] = ()
    former: Mapping[str, str] = field(default_factory=dict)


class Intake:
    """The different readable images of a folder or CSV file, in order of content."""

    def __init__(self, source: PathLike, names: Names, level: int | None, columns: str | None) -> None:
        self.source, self.names = source, names
        files = labelled_files(source, [*names.former, *names.classes], level, columns)
        self.files = [(path, names.former.get(label, label)) for path, label in files]
        self._under_former_names = Counter(label for _, label in files if label in names.former)
        self._origins = origins(Path(source).expanduser(), files, columns)
        self._dark: list[str] = []
        self.items: list[Item] = []
        self.skipped: list[tuple[str, str]] = []
        """Each file that is left out, with the reason."""
        self.repeats = 0
        """Files whose image and label had come before."""

    @property
    def labelled(self) -> list[Path]:
        return [path for path, label in self.files if label]

    @property
    def skipped_table(self) -> pd.DataFrame:
        return pd.DataFrame(sorted(self.skipped), columns=["path", "reason"])

    def near_misses(self, classes: Collection[str]) -> list[tuple[str, str]]:
        """Each of its labels that is none of these classes, with a name that it nearly matches."""
        return similar_names(
            {item.label for item in self.items} - set(classes), sorted({*classes, *self.names.former})
        )

    @property
    def notes(self) -> list[str]:
        """Sentences on images that the model labelled, that came under another name, or that are nearly black."""
        renamed = [
            f"{old!r} is now called {self.names.former[old]!r}, so its {count:,} files count as that."
            for old, count in sorted(self._under_former_names.items())
        ]
        guesses = guess_warnings(Counter(item.origin for item in self.items))
        return guesses + renamed + darkness_warnings(self._dark, len(self.files))

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.close()

    def read(self, reading: Reading) -> None:
        self.reading, items = reading, []
        pictures = each_file(self._decoded, self.labelled)
        for path, label in counted(self.files, "Reading"):
            picture = next(pictures) if label else Unreadable(UNLABELLED)
            if isinstance(picture, Unreadable):
                self.skipped.append((str(path), str(picture)))
            else:
                items.append(self._kept(*picture, label))
        self.identify(items, _first_copies(sorted(items)))
        if not self.items:
            example = " {}: {}.".format(*self.skipped[0]) if self.skipped else ""
            raise ValueError(f"{self.source} holds no usable image.{example}")

    def _decoded(self, path: Path) -> tuple[np.ndarray, Item]:
        pixels, whole = self.reading.view(picture := self.reading.decoded(path))
        looks = thumbnail(pixels), likeness.likeness(whole), likeness.slack(picture)
        return pixels, Item(image_id(pixels), "", str(path), 0, *looks)

    def _kept(self, pixels: np.ndarray, item: Item, label: str) -> Item:
        if (offset := self._scratch.tell()) < SCRATCH_BYTES:
            with naming(tempfile.gettempdir()):
                self._scratch.write(pixels.tobytes())
                self._scratch.flush()
        self._dark += [item.path] if pixels.max() < NEARLY_BLACK else []
        return replace(item, label=label, offset=offset, origin=self._origins[Path(item.path)])

    def identify(self, items: Iterable[Item], ids: Mapping[str, str]) -> None:
        """Keep one item for each image. `ids` leads from the digest of a copy to that of its original."""
        copies = defaultdict(list)
        for item in sorted(items, key=lambda item: item.id in ids):
            copies[ids.get(item.id, item.id)].append(item)
        self.items, self._all_ids = [], list(copies)
        for image, same in sorted(copies.items()):
            if len(labels := sorted({item.label for item in same})) > 1:
                conflict = f"the same image is labelled {' and '.join(map(repr, labels))}"
                self.skipped += [(item.path, conflict) for item in same]
            else:
                self.items.append(replace(same[0], id=image))
                self.repeats += len(same) - 1

    def drop_known(self, known: Mapping[str, str]) -> None:
        """Leave out the images that `known` gives a label."""
        for item in self.items:
            if known.get(item.id) == item.label:
                self.repeats += 1
            elif item.id in known:
                self.skipped.append((item.path, f"already learned as {known[item.id]!r}"))
        self.items = [item for item in self.items if item.id not in known]

    def drop_learned(self, learned: Container[str]) -> None:
        self.skipped += [(item.path, "learned, so not evaluated") for item in self.items if item.id in learned]
        self.items = [item for item in self.items if item.id not in learned]

    def shares_a_folder_with(self, met: Container[str]) -> bool:
        """Whether any of its files, dropped or not, is among these images."""
        return any(image in met for image in self._all_ids)

    def _pixels(self, items: Sequence[Item]) -> Tensor:
        side = self.reading.side
        pixels = np.empty((len(items), side, side, 3), np.uint8)
        again = each_file(self.reading.pixels, [Path(item.path) for item in items if item.offset >= SCRATCH_BYTES])
        for row, item in zip(pixels, items, strict=True):
            if item.offset < SCRATCH_BYTES:
                self._scratch.seek(item.offset)
                self._scratch.readinto(row.data)
            elif isinstance(picture := next(again), Unreadable):
                raise Unreadable(f"{item.path} changed while it was being read: {picture}.")
            else:
                row[:] = picture
        return torch.from_numpy(pixels).permute(0, 3, 1, 2)

    def portions(self, items: Sequence[Item]) -> Iterator[Sample]:
        """The items in equal portions of a limited size. In order of content, each is a random sample."""
        count = ceil(len(items) / min(PORTION_IMAGES, PORTION_BYTES // (3 * self.reading.side**2)))
        for index in range(count):
            portion = items[index * len(items) // count : (index + 1) * len(items) // count]
            yield Sample([item.id for item in portion], [item.label for item in portion], self._pixels(portion))

    def samples(self, items: Sequence[Item], learner: Learner, doing: str) -> Iterator[Sample]:
        """Those portions as the inputs of a learner's head."""
        with counted(None, doing, total=len(items)) as bar:
            for portion in self.portions(items):
                done = bar.n + len(portion)
                yield replace(portion, inputs=encoded(learner, portion.inputs, bar.update))
                bar.update(done - bar.n)


def _first_copies(items: Sequence[Item]) -> dict[str, str]:
    """For each item that is a copy of an earlier one, its id and that one's."""
    looks, first = [item.likeness for item in items], dict[str, str]()
    for item, rows in zip(items, likeness.matches(looks, [item.slack for item in items], looks), strict=True):
        if originals := [items[row].id for row in rows if items[row].id < item.id and items[row].id not in first]:
            first[item.id] = min(originals)
    return first

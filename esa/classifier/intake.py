"""Labelled image files, decoded once into a scratch file, so that memory does not grow with the folder."""

import tempfile
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch

from esa.data.dataset import image_id
from esa.data.depth import Scale
from esa.data.folders import labelled_files
from esa.data.pictures import NEARLY_BLACK, Unreadable, read_each
from esa.data.scenes import thumbnail
from esa.engine.learner import Task
from esa.files import PathLike, naming
from esa.progress import counted

PORTION_IMAGES = 8192
PORTION_BYTES = 2**27
UNLABELLED = "it has no label, or lies outside the classes' folders"


@dataclass(frozen=True, order=True, slots=True)
class Item:
    id: str
    label: str
    path: str
    offset: int
    thumbnail: bytes = b""


class Intake:
    """The different readable images of a folder or CSV file, in order of content."""

    def __init__(self, source: PathLike, side: int, known: Iterable[str] = (), aligned: bool = False) -> None:
        self.source, self.side, self.aligned = source, side, aligned
        self.files = labelled_files(source, known)
        self.scale: Scale | None = None
        self.dark: list[Path] = []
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

    def at(self, scale: Scale | None) -> Self:
        """Read deep pixels on this scale."""
        self.scale = scale
        return self

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryFile()
        copies = defaultdict(list)
        pictures = read_each(self.labelled, self.side, self.scale, self.aligned)
        for path, label in counted(self.files, "Reading"):
            picture = next(pictures) if label else Unreadable(UNLABELLED)
            if isinstance(picture, Unreadable):
                self.skipped.append((str(path), str(picture)))
            else:
                item = self._kept(picture, path, label)
                copies[item.id].append(item)
        for _, items in sorted(copies.items()):
            if len(labels := sorted({item.label for item in items})) > 1:
                conflict = f"the same image is labelled {' and '.join(map(repr, labels))}"
                self.skipped += [(item.path, conflict) for item in items]
            else:
                self.items.append(items[0])
                self.repeats += len(items) - 1
        if not self.items:
            self._scratch.close()
            example = " {}: {}.".format(*self.skipped[0]) if self.skipped else ""
            raise ValueError(f"{self.source} holds no usable image.{example}")
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.close()

    def _kept(self, pixels: np.ndarray, path: Path, label: str) -> Item:
        offset = self._scratch.tell()
        with naming(tempfile.gettempdir()):
            self._scratch.write(pixels.tobytes())
            self._scratch.flush()
        self.dark += [path] if pixels.max() < NEARLY_BLACK else []
        return Item(image_id(pixels), label, str(path), offset, thumbnail(pixels))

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

    def pixels(self, item: Item) -> np.ndarray:
        self._scratch.seek(item.offset)
        return np.frombuffer(self._scratch.read(3 * self.side**2), np.uint8).reshape(self.side, self.side, 3)

    def portions(self, items: Sequence[Item]) -> Iterator[Task]:
        """The items in equal portions of a limited size. In order of content, each is a random sample."""
        size = 3 * self.side**2
        count = ceil(len(items) / min(PORTION_IMAGES, PORTION_BYTES // size))
        for index in range(count):
            portion = items[index * len(items) // count : (index + 1) * len(items) // count]
            pixels = np.stack([self.pixels(item) for item in portion])
            yield Task(torch.from_numpy(pixels).permute(0, 3, 1, 2), [item.label for item in portion])

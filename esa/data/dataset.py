"""Labelled images, named by their content so that row order never matters."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np


def image_id(pixels: np.ndarray) -> str:
    """ "i" and 16 hex digits of the SHA-256 of the pixels, as bytes in height, width, channel order.

    The letter stops spreadsheets from reading an id as a number.
    """
    return "i" + hashlib.sha256(pixels.tobytes()).hexdigest()[:16]


def draw(*parts: object) -> bytes:
    """A sort key that stands in for a random number, the same on every machine and library version."""
    return hashlib.sha256("/".join(map(str, parts)).encode()).digest()


def fingerprint(lines: Iterable[str]) -> str:
    """A short digest of the lines, whatever their order."""
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False, repr=False)
class Images:
    """Pixels (count × height × width × channels, uint8), with a class name and an id for each image."""

    pixels: np.ndarray
    labels: np.ndarray
    ids: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray, labels: np.ndarray) -> "Images":
        pixels = pixels[..., None] if pixels.ndim == 3 else pixels
        return cls(np.ascontiguousarray(pixels), labels, np.array([image_id(image) for image in pixels]))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Images":
        return Images(self.pixels[rows], self.labels[rows], self.ids[rows])

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Images per class, by name."""
        names, counts = np.unique(self.labels, return_counts=True)
        return dict(zip(names.tolist(), counts.tolist(), strict=True))

    def shuffled(self, *seed: object) -> dict[str, list[int]]:
        """Each class's rows, in the order of a hash of the seed and the pixels."""
        keys = [draw(*seed, name) for name in self.ids.tolist()]
        labels = self.labels.tolist()
        rows: dict[str, list[int]] = {name: [] for name in self.sizes}
        for row in sorted(range(len(self)), key=keys.__getitem__):
            rows[labels[row]].append(row)
        return rows

    def first_of_each_class(self, seed: str, count: Callable[[int], int]) -> np.ndarray:
        """A mask of images drawn by their content: `count(size)` of each class."""
        drawn = np.zeros(len(self), dtype=bool)
        for rows in self.shuffled(seed).values():
            drawn[rows[: count(len(rows))]] = True
        return drawn


@dataclass(frozen=True, eq=False)
class Dataset:
    """A training part and the part that it is scored on."""

    name: str
    train: Images
    test: Images
    whole: "Dataset | None" = None
    """Set on a validation copy: the dataset that it was cut from."""
    former: "Callable[[], Dataset] | None" = None
    """Reads the same files as release 0.1.0 did, for the splits that were saved with it."""

    @property
    def classes(self) -> list[str]:
        return list(self.train.sizes)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(
            f"{part} {name} {label}"
            for part, images in (("train", self.train), ("test", self.test))
            for name, label in zip(images.ids.tolist(), images.labels.tolist(), strict=True)
        )

    @cached_property
    def validation(self) -> "Dataset":
        """A copy without the test set, scored on a tenth of each class's training images."""
        held = self.train.first_of_each_class("validation", lambda size: size // 10)
        if not held.any():
            raise ValueError(f"{self.name} is too small for validation: no class has ten training images.")
        return Dataset(self.name, self.train[~held], self.train[held], whole=self)

    def __repr__(self) -> str:
        height, width, _ = self.train.pixels.shape[1:]
        return (
            f"<{self.name}: {len(self.classes)} classes, {len(self.train):,} training and "
            f"{len(self.test):,} test images of {width}×{height}>"
        )

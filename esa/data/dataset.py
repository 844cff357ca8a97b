"""Labelled images, named by their content so that row order never matters."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from esa.images.depth import Scale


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
    files: np.ndarray | None = None
    """Each image's path, where it was read from a file of its own."""
    frames: np.ndarray | None = None
    """In a real stream, when each was taken, in Unix microseconds. One camera frame can give several images."""

    @classmethod
    def of(cls, pixels: np.ndarray, labels: np.ndarray) -> "Images":
        pixels = pixels[..., None] if pixels.ndim == 3 else pixels
        return cls(np.ascontiguousarray(pixels), labels, np.array([image_id(image) for image in pixels]))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Images":
        files, frames = (None if each is None else each[rows] for each in (self.files, self.frames))
        return Images(self.pixels[rows], self.labels[rows], self.ids[rows], files, frames)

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

    def whole_frames(self, seed: str, one_in: int) -> np.ndarray:
        """A mask of about one image in `one_in` of each class, which parts no frame. Small classes draw first."""
        assert self.frames is not None
        drawn: set[int] = set()
        for name in sorted(self.sizes, key=self.sizes.__getitem__):
            own = Counter(self.frames[self.labels == name].tolist())
            missing = self.sizes[name] // one_in - sum(own[frame] for frame in drawn & own.keys())
            for frame in sorted(own.keys() - drawn, key=lambda frame: draw(seed, frame)):
                if missing > 0:
                    drawn.add(frame)
                    missing -= own[frame]
        return np.isin(self.frames, list(drawn))

    @property
    def months(self) -> np.ndarray:
        """The month, in UTC, of each image of a stream."""
        assert self.frames is not None
        return self.frames.astype("datetime64[us]").astype("datetime64[M]")


@dataclass(frozen=True, eq=False)
class Dataset:
    """A training part and the part that it is scored on."""

    name: str
    train: Images
    test: Images
    whole: "Dataset | None" = None
    """Set on a validation copy: the dataset that it was cut from."""
    former: "Sequence[Callable[[], Dataset]]" = ()
    """Each reads the same files as an earlier release did, for the splits that were saved with it."""
    scale: Scale | None = None
    """How its files' pixels of more than 8 bits were read."""

    @property
    def is_stream(self) -> bool:
        """Whether its images came over time, so that its tasks are its months."""
        return self.train.frames is not None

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
        if self.is_stream:
            held = self.train.whole_frames("validation", 10)
        else:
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

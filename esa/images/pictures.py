"""Image files as the pixels that a learner takes."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from PIL import Image

from esa.hardware import side_by_side
from esa.images.aligning import OVERSAMPLING, align
from esa.images.decoding import Unreadable, decoded, decoded_formerly
from esa.images.depth import Scale

SIDE = 32
READ_AT_ONCE = 128
NEARLY_BLACK = 20  # Of 255. Twelve bits read as sixteen stay below it, even after resizing.
Result = TypeVar("Result")


@dataclass(frozen=True)
class Rules:
    """How a file becomes pixels. Stored models and splits name their images by the pixels of their time."""

    formerly: bool = False
    width_first: bool = False
    """Resize as Pillow did up to its version 12."""

    def decoded(self, path: Path, side: int, scale: Scale | None) -> Image.Image:
        return (decoded_formerly if self.formerly else decoded)(path, side, scale)

    def squeezed(self, picture: Image.Image, size: tuple[int, int]) -> Image.Image:
        """One side after the other. The order decides the rounding, so it is not left to Pillow's version."""
        surplus_width, surplus_height = picture.width - size[0], picture.height - size[1]
        height_first = not self.width_first and surplus_height > max(2 * surplus_width, 0)
        halfway = (picture.width, size[1]) if height_first else (size[0], picture.height)
        return picture.resize(halfway, Image.Resampling.BICUBIC).resize(size, Image.Resampling.BICUBIC)


TODAY = Rules()
FORMER = Rules(formerly=True), Rules(formerly=True, width_first=True)


class View(NamedTuple):
    pixels: np.ndarray
    """Height × width × 3 bytes."""
    whole: Image.Image
    """The same before any aligning."""


def view_of(picture: Image.Image, size: tuple[int, int], aligned: bool = False, rules: Rules = TODAY) -> View:
    """The whole picture squeezed to `size`, which is width and height.

    If `aligned`, the object that it shows is turned and cropped to fill a square.
    """
    if not aligned:
        return View(np.asarray(whole := rules.squeezed(picture, size)), whole)
    whole, aspect = rules.squeezed(picture, (OVERSAMPLING * max(size),) * 2), picture.width / picture.height
    pixels = align(torch.from_numpy(np.asarray(whole).transpose(2, 0, 1).copy()), torch.tensor(aspect))
    return View(pixels.permute(1, 2, 0).contiguous().numpy(), whole)


def read_picture(
    path: Path, size: tuple[int, int], scale: Scale | None = None, aligned: bool = False, rules: Rules = TODAY
) -> np.ndarray:
    return view_of(rules.decoded(path, max(size), scale), size, aligned, rules).pixels


def each_file(read: Callable[[Path], Result], paths: Sequence[Path]) -> Iterator[Result | Unreadable]:
    """What `read` makes of each file, or the reason why it gives no image. Several cores decode."""

    def attempt(path: Path) -> Result | Unreadable:
        try:
            return read(path)
        except Unreadable as reason:
            return Unreadable(str(reason))  # Without its traceback, which holds on to the decoded image.

    for start in range(0, len(paths), READ_AT_ONCE):
        # Threads restore each other's warning filters, so the caller's are put back here.
        with warnings.catch_warnings(action="ignore"):
            pictures = side_by_side(attempt, paths[start : start + READ_AT_ONCE])
        yield from pictures


def read_each(
    paths: Sequence[Path], side: int, scale: Scale | None = None, aligned: bool = False
) -> Iterator[np.ndarray | Unreadable]:
    return each_file(partial(read_picture, size=(side, side), scale=scale, aligned=aligned), paths)


def read_all(paths: Iterable[Path], side: int, scale: Scale | None = None, aligned: bool = False) -> np.ndarray:
    """Count × side × side × 3 bytes, from files that must all be readable."""
    paths = list(paths)
    # One block. Thousands of small arrays would pin the freed memory between them, at thirty times their size.
    pictures = np.empty((len(paths), side, side, 3), np.uint8)
    for row, picture in enumerate(read_each(paths, side, scale, aligned)):
        if isinstance(picture, Unreadable):
            raise Unreadable(f"{paths[row]} cannot be read: {picture}.")
        pictures[row] = picture
    return pictures


def darkness_warnings(dark: Sequence[object], total: int) -> list[str]:
    """`dark` names the images whose every value is below `NEARLY_BLACK`. A few may simply be dark."""
    if len(dark) <= total // 20:
        return []
    return [
        f"{len(dark):,} of {total:,} images are nearly black, such as {dark[0]}. Is their range of values another?"
    ]

"""A folder of images as a dataset for the tables."""

import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from esa.data.dataset import Dataset, Images
from esa.data.folders import labelled_files, similar_names, visible
from esa.data.pictures import Unreadable, opened, read_picture

RESIZED = (32, 32)
NATIVE_SIDES = range(8, 65)
TESTED_ONE_IN = 5

Listing = tuple[tuple[Path, str], ...]


def from_folder(name: str) -> Dataset:
    """`train` and `test` with a folder per class in each, or class folders, of which a fifth is the test set."""
    parts = {each.name.lower(): each for each in visible(Path(name)) if each.is_dir()}
    folders = [parts["train"], parts["test"]] if {"train", "test"} <= set(parts) else [Path(name)]
    listings = tuple(tuple(labelled_files(folder)) for folder in folders)
    return _read(name, listings, tuple(_version(path) for listing in listings for path, _ in listing))


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=2)
def _read(name: str, listings: tuple[Listing, ...], _versions: object) -> Dataset:
    size = _common_size([path for listing in listings for path, label in listing if label])
    parts = [_images(name, listing, size) for listing in listings]
    if all((pixels == pixels[..., :1]).all() for pixels, _ in parts):
        parts = [(pixels[..., :1], labels) for pixels, labels in parts]
    images = [Images.of(*part) for part in parts]
    for one, other in similar_names({label for each in images for label in each.sizes}):
        warnings.warn(f"{name} has the classes {other!r} and {one!r}. Are they one?", stacklevel=2)
    return Dataset(name, images[0], images[1]) if len(images) == 2 else _with_test_set(name, images[0])


def _common_size(paths: list[Path]) -> tuple[int, int]:
    """Small images of one size stay as they are, so that a copy of a dataset is that dataset."""
    sizes = set()
    for path in paths:
        with suppress(Unreadable), opened(path) as image:
            sizes.add(image.size)
    return sizes.pop() if len(sizes) == 1 and all(side in NATIVE_SIDES for side in min(sizes)) else RESIZED


def _images(name: str, listing: Listing, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    pixels, labels, skipped = [], [], []
    for path, label in listing:
        try:
            if not label:
                raise Unreadable("not in a class's folder")
            pixels.append(read_picture(path, size))
            labels.append(label)
        except Unreadable as reason:
            skipped.append(f"{path}: {reason}")
    if skipped:
        warnings.warn("\n".join([f"Skipped in {name}:", *skipped]), stacklevel=2)
    if not pixels:
        raise ValueError(f"{name} has a part without any readable image.")
    return np.stack(pixels), np.array(labels)


def _with_test_set(name: str, images: Images) -> Dataset:
    # A copy of an image must not end up on both sides.
    order = np.argsort(images.labels, kind="stable")
    images = images[order[np.unique(images.ids[order], return_index=True)[1]]]
    tested = images.first_of_each_class("test", lambda size: size // TESTED_ONE_IN)
    if not tested.any():
        raise ValueError(f"{name} is too small for a test set: no class has {TESTED_ONE_IN} different images.")
    return Dataset(name, images[~tested], images[tested])

"""A folder of images as a dataset for the tables."""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from esa.data.dataset import Dataset, Images
from esa.images.decoding import Unreadable, opened, scale_of
from esa.images.depth import Scale
from esa.images.folders import labelled_files, visible
from esa.images.levels import WrongLevel
from esa.images.names import similar_names
from esa.images.pictures import FORMER, NEARLY_BLACK, SIDE, TODAY, Rules, darkness_warnings, read_picture
from esa.images.scenes import Scenes, stacked, thumbnail
from esa.plumbing.files import version_of

RESIZED = (SIDE, SIDE)
NATIVE_SIDES = range(8, 65)
TESTED_ONE_IN = 5

Listing = tuple[tuple[Path, str], ...]


def from_folder(name: str, level: int | None = None) -> Dataset:
    """`train` and `test` with a folder per class in each, or class folders, of which a fifth is the test set."""
    parts = {each.name.lower(): each for each in visible(Path(name)) if each.is_dir()}
    folders = [parts["train"], parts["test"]] if {"train", "test"} <= set(parts) else [Path(name)]
    try:
        listings = tuple(tuple(labelled_files(folder, level=level)) for folder in folders)
    except WrongLevel as error:
        raise WrongLevel(f"{error} load_dataset takes that as level. For a table, rearrange the folders.") from None
    return _read(name, listings, tuple(version_of(path) for listing in listings for path, _ in listing))


@lru_cache(maxsize=2)
def _read(name: str, listings: tuple[Listing, ...], _versions: object) -> Dataset:
    former = [partial(_dataset, name, listings, rules, earliest) for earliest in (False, True) for rules in FORMER]
    return replace(_dataset(name, listings), former=former)


def _dataset(name: str, listings: tuple[Listing, ...], rules: Rules = TODAY, earliest: bool = False) -> Dataset:
    """The `earliest` splits were made without a scale, and with a test set that took no heed of near-copies."""
    scale = None if earliest else scale_of((path for path, label in listings[0] if label), rules.formerly)
    size = _common_size([path for listing in listings for path, label in listing if label])
    parts = [_images(name, listing, size, scale, rules) for listing in listings]
    if all((pixels == pixels[..., :1]).all() for pixels, _, _ in parts):
        parts = [(pixels[..., :1], labels, files) for pixels, labels, files in parts]
    images = [replace(Images.of(pixels, labels), files=files) for pixels, labels, files in parts]
    for one, other in similar_names({label for each in images for label in each.sizes}):
        warnings.warn(f"{name} has the classes {other!r} and {one!r}. Are they one?", stacklevel=2)
    train, test = images if len(images) == 2 else _with_test_set(name, images[0], by_scene=not earliest)
    return Dataset(name, train, test, scale=scale)


def _common_size(paths: list[Path]) -> tuple[int, int]:
    """Small images of one size stay as they are, so that a copy of a dataset is that dataset."""
    sizes = set()
    for path in paths:
        with suppress(Unreadable), opened(path) as image:
            sizes.add(image.size)
    return sizes.pop() if len(sizes) == 1 and all(side in NATIVE_SIDES for side in min(sizes)) else RESIZED


def _images(
    name: str, listing: Listing, size: tuple[int, int], scale: Scale | None, rules: Rules
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pixels, labels, files, skipped, dark = [], [], [], [], []
    for path, label in listing:
        try:
            if not label:
                raise Unreadable("not in a class's folder")
            pixels.append(read_picture(path, size, scale, rules=rules))
            labels.append(label)
            files.append(path)
            dark += [path] if pixels[-1].max() < NEARLY_BLACK else []
        except Unreadable as reason:
            skipped.append(f"{path}: {reason}")
    if notes := ([f"Skipped in {name}:", *skipped] if skipped else []) + darkness_warnings(dark, len(pixels)):
        warnings.warn("\n".join(notes), stacklevel=2)
    if not pixels:
        raise ValueError(f"{name} has a part without any readable image.")
    return np.stack(pixels), np.array(labels), np.array(files)


def _with_test_set(name: str, images: Images, by_scene: bool) -> tuple[Images, Images]:
    # A copy of an image must not end up on both sides.
    order = np.argsort(images.labels, kind="stable")
    images = images[order[np.unique(images.ids[order], return_index=True)[1]]]
    tested = np.zeros(len(images), dtype=bool)
    for rows in images.shuffled("test").values():
        wanted = len(rows) // TESTED_ONE_IN
        scenes = Scenes(stacked(map(thumbnail, images.pixels[rows])))
        chosen = scenes.whole(list(range(len(rows))), wanted, len(rows) // 3) if by_scene else range(wanted)
        tested[[rows[each] for each in chosen]] = True
    if not tested.any():
        raise ValueError(f"{name} is too small for a test set: no class has {TESTED_ONE_IN} different scenes.")
    return images[~tested], images[tested]

"""An .npz file as a dataset."""

import math
import zipfile
import zlib
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from esa.data.dataset import Dataset, Images
from esa.data.folder_dataset import NATIVE_SIDES, RESIZED
from esa.images.pictures import FORMER, TODAY, Rules
from esa.plumbing.files import version_of

MAX_GIGABYTES = 16
ARRAYS = ("x_train", "y_train", "x_test", "y_test")


def from_npz(name: str, file: Path) -> Dataset:
    return _read(name, file.resolve(), version_of(file))


@lru_cache(maxsize=3)
def _read(name: str, file: Path, _version: object) -> Dataset:
    stored = partial(_as_stored, name, file)
    data = stored()
    if max(data.train.pixels.shape[1:3]) in NATIVE_SIDES:
        return data
    return replace(_resized(data, TODAY), former=[lambda: _resized(stored(), FORMER[1]), stored])


def _resized(data: Dataset, rules: Rules) -> Dataset:
    def resized(images: Images) -> Images:
        pictures = (Image.fromarray(each if each.shape[2] == 3 else each[..., 0]) for each in images.pixels)
        return Images.of(np.stack([np.asarray(rules.squeezed(each, RESIZED)) for each in pictures]), images.labels)

    return Dataset(data.name, resized(data.train), resized(data.test))


def _as_stored(name: str, file: Path) -> Dataset:
    arrays = _arrays(file)
    if missing := [key for key in ARRAYS if key not in arrays]:
        raise ValueError(f"{file} lacks the arrays {', '.join(missing)}.")
    train, test = (_part(file, arrays, part) for part in ("train", "test"))
    if train.pixels.shape[1:] != test.pixels.shape[1:]:
        raise ValueError(f"{file}: the images of x_train and x_test differ in shape.")
    return Dataset(name, train, test)


def _arrays(file: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(file, allow_pickle=False) as archive:
            keys = [key for key in (*ARRAYS, "classes") if key in archive]
            gigabytes = sum(_declared_bytes(archive.zip, f"{key}.npy") for key in keys) / 1e9
            if gigabytes <= MAX_GIGABYTES:
                return {key: archive[key] for key in keys}
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{file} is not an .npz file of plain arrays. Is it damaged or pickled?") from error
    raise ValueError(f"{file} declares {gigabytes:,.0f} GB of arrays, and the limit is {MAX_GIGABYTES} GB.")


def _declared_bytes(archive: zipfile.ZipFile, name: str) -> int:
    with archive.open(name) as member:
        first = np.lib.format.read_magic(member) == (1, 0)
        shape, _, kind = (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(
            member
        )
    return math.prod(shape) * kind.itemsize


def _part(file: Path, arrays: dict[str, np.ndarray], part: str) -> Images:
    pixels, labels = arrays[f"x_{part}"], arrays[f"y_{part}"].ravel()
    has_channels = pixels.ndim == 4 and pixels.shape[3] in (1, 3)
    if pixels.dtype != np.uint8 or not (pixels.ndim == 3 or has_channels) or min(pixels.shape[1:3]) < 8:
        raise ValueError(
            f"{file}: x_{part} is {pixels.dtype} of shape {pixels.shape}. It should be uint8, "
            "N×H×W or N×H×W×3, with sides of 8 pixels or more."
        )
    if len(labels) != len(pixels) or not len(labels):
        raise ValueError(f"{file}: x_{part} has {len(pixels)} images and y_{part} has {len(labels)} labels.")
    if labels.dtype.kind not in "iuUS":
        raise ValueError(f"{file}: y_{part} is {labels.dtype}. It should hold whole numbers or names.")
    if "classes" in arrays and labels.dtype.kind in "iu":
        names = arrays["classes"]
        if labels.min() < 0 or labels.max() >= len(names) or len(set(names)) < len(names):
            raise ValueError(f"{file}: classes should hold one distinct name for each number in y_{part}.")
        labels = names[labels]
    return Images.of(pixels, labels.astype(str))

"""ZooLake: plankton that Eawag's camera photographed in Lake Greifensee (Kyathanahally et al., 2021; CC0)."""

import hashlib
import re
import tempfile
from collections import Counter
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from esa.data.dataset import Dataset, Images
from esa.data.downloads import download
from esa.images.pictures import SIDE, read_all

URL = (
    "https://opendata.eawag.ch/dataset/52b6ba86-5ecb-448c-8c01-eec7cb209dc7"
    "/resource/1cc785fa-36c2-447d-bb11-92ce1d1f3f2d/download/data.zip"
)
# The number is the camera frame's Unix time, in microseconds.
FILE_NAME = re.compile(r"SPC-EAWAG-0P5X-(\d+)-.*\.jpeg")
TESTED_ONE_IN = 5


@lru_cache(maxsize=1)
def load(folder: Path) -> Dataset:
    """A fifth of each class is the test set, in whole frames."""
    if not folder.exists():
        _fetch(folder)
    files = {
        (_id(path), _label(path)): (path, int(match[1]))
        for path in sorted(folder.rglob("*.jpeg"))
        if (match := FILE_NAME.fullmatch(path.name))
    }
    if not files:
        raise FileNotFoundError(f"{folder} holds none of ZooLake's images. Remove it, and they are downloaded.")
    labels_of = Counter(name for name, _ in files)
    # Three images lie under two classes.
    rows = [(label, name, *file) for (name, label), file in files.items() if labels_of[name] == 1]
    labels, ids, paths, frames = map(np.array, zip(*rows, strict=True))
    images = Images(read_all(paths, SIDE), labels, ids, paths, frames)
    tested = images.whole_frames("test", TESTED_ONE_IN)
    return Dataset("zoolake", images[~tested], images[tested])


def _id(path: Path) -> str:
    """By the file's bytes, since JPEG decoders differ in their last bit."""
    return "i" + hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def _label(path: Path) -> str:
    """In Eawag's archive, a class's images lie one folder further down."""
    return path.parent.parent.name if path.parent.name == "training_data" else path.parent.name


def _fetch(folder: Path) -> None:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        # The folder gets its name last, so that an interrupted download never looks complete.
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            download(archive := Path(scratch, "data.zip"), None, [URL])
            with ZipFile(archive) as zipped:
                zipped.extractall(unpacked := Path(scratch, "unpacked"))
            unpacked.rename(folder)
    except (OSError, BadZipFile) as error:
        raise FileNotFoundError(
            f"zoolake is missing in {folder.parent}, and downloading it failed ({error}). "
            f"Unpack that archive into {folder}, or set ESA_DATA to the folder that has it."
        ) from None

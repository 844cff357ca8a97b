"""Copies of images in a folder per predicted class, for a person to fix in a file manager and then learn."""

import re
import shutil
from collections import Counter
from itertools import count
from pathlib import Path

import pandas as pd

from esa.data.folders import TO_REVIEW, visible
from esa.data.names import class_name
from esa.files import check_writable, naming

UNFAMILIAR, UNSURE = TO_REVIEW
_NOT_IN_A_FOLDERS_NAME = re.compile(r'[/\\:*?"<>|\x00-\x1f]|^\.|\.$')


def check_target(folder: Path, images: Path) -> None:
    """Sorting again into a folder that was fixed by hand would bring the wrong copies back."""
    check_writable(folder / "image")
    if folder.exists() and visible(folder):
        raise FileExistsError(f"{folder} is not empty. Sort into a new folder.")
    if folder.resolve().is_relative_to(images.resolve()):
        raise ValueError(f"{folder} lies within {images}, so its copies would be read as new images.")


def sort_into(folder: Path, predictions: pd.DataFrame, unsure_below: float) -> None:
    """Unfamiliar and unsure images go apart, under the model's best guess."""
    table = predictions[predictions["problem"] == ""]
    alike = Counter(class_name(name).casefold() for name in set(table["label"]))
    for name in sorted(set(table["label"])):
        if _NOT_IN_A_FOLDERS_NAME.search(name) or name in TO_REVIEW or alike[class_name(name).casefold()] > 1:
            raise ValueError(f"The class {name!r} cannot have a folder of its own on every system. Rename it.")
    for path, label, confidence, unfamiliar in table[["path", "label", "confidence", "unfamiliar"]].to_numpy():
        apart = UNFAMILIAR if unfamiliar else UNSURE if confidence < unsure_below else ""
        _copy(Path(path), folder / apart / label)


def _copy(image: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    names = (image.name if n == 1 else f"{image.stem} ({n}){image.suffix}" for n in count(1))
    target = next(folder / name for name in names if not (folder / name).exists())
    with naming(target):
        shutil.copyfile(image, target)

"""Copies of images in a folder per predicted class, for a person to fix in a file manager and then learn."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from esa.classifier.origins import record_guesses
from esa.images.folders import visible
from esa.images.names import TO_REVIEW, class_name, folder_name
from esa.plumbing.files import atomic_folder, check_writable, create

UNFAMILIAR, UNSURE = TO_REVIEW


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
    folders, tried = _folders(table["label"]), Counter[Path]()
    accepted = defaultdict(list)
    with atomic_folder(folder) as scratch:
        for path, label, confidence, unfamiliar in table[["path", "label", "confidence", "unfamiliar"]].to_numpy():
            apart = UNFAMILIAR if unfamiliar else UNSURE if confidence < unsure_below else ""
            copy = _copy(Path(path), scratch / apart / folders[label], tried)
            if not apart:
                accepted[label].append(copy)
        for label, copies in accepted.items():
            record_guesses(scratch / folders[label], label, copies)


def _folders(labels: Iterable[str]) -> dict[str, str]:
    """Windows and macOS take names that differ only in their case for one."""
    names = {label: class_name(label) for label in labels}
    alike = Counter(name.casefold() for name in names.values())
    return {label: folder_name(name, taken=alike[name.casefold()] > 1) for label, name in names.items()}


def _copy(image: Path, folder: Path, tried: Counter[Path]) -> Path:
    """`tried` counts the numbers that each name has had, so that many files of one name take no longer."""
    folder.mkdir(parents=True, exist_ok=True)
    target = plain = folder / image.name
    while target.exists():
        tried[plain] += 1
        target = plain.with_stem(f"{image.stem} ({tried[plain] + 1})")
    create(target, like=image)
    shutil.copyfile(image, target)
    return target

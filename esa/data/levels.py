"""Noticing that a folder is a level above or below the one that holds the classes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from esa.data.names import class_name
from esa.data.pictures import has_image_suffix

PARTS = {"train", "test", "val", "valid", "validation", "training", "testing", "eval"}


def _is_part(name: str) -> bool:
    return bool(PARTS.intersection(re.findall(r"[a-z]+", name.lower())))


def check_level(root: Path, files: Iterable[Path], known: Collection[str] = ()) -> None:
    """Refuse a folder whose own folders are not the classes. `known` holds those that were learned before."""
    trails = {file.parts[len(root.parts) : -1] for file in files if has_image_suffix(file)} - {()}
    if wrong := _by_known_classes(root, trails, known) or _by_layout(root, trails, known):
        reason, folder = wrong
        raise ValueError(
            f"{root} {reason}. Give the folder that has a folder for each class, such as {folder}. "
            "If these are the classes that you meant, list the images and their labels in a CSV file."
        )


def _by_known_classes(root: Path, trails: set[tuple[str, ...]], known: Collection[str]) -> tuple[str, Path] | None:
    if any(class_name(trail[0]) in known and not _is_part(trail[0]) for trail in trails):
        return None
    if class_name(root.resolve().name) in known and not _is_part(root.resolve().name):
        return "is itself a class", root.resolve().parent
    for trail in sorted(trails):
        for depth, name in enumerate(trail):
            if depth and class_name(name) in known:
                return f"holds the class {name!r} further down", root.joinpath(*trail[:depth])
    return None


def _by_layout(root: Path, trails: set[tuple[str, ...]], known: Collection[str]) -> tuple[str, Path] | None:
    below: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for top, *rest in sorted(trails):
        below[top].add(tuple(rest))
    nested = [top for top in below if below[top] != {()}]
    parts = [top for top in below if _is_part(top) and class_name(top) not in known]
    # A train is also a vehicle, so one such name among many proves nothing.
    if (len(parts) > 1 and 2 * len(parts) >= len(below)) or (nested and set(nested) <= set(parts)):
        reason = "holds parts of a dataset, not classes"
        top = min(parts, key=lambda name: "train" not in name.lower())
    elif nested and all(re.match(r"(19|20)\d\d[-_. ]?[01]\d", top) for top in nested):
        reason, top = "holds dates, not classes", nested[0]
    elif len(below) == 1 and not known and len(below[top := next(iter(below))] - {()}) > 1:
        reason = "holds one folder, with several in it"
    else:
        return None
    shared = [names[0] for names in zip(*below[top], strict=False) if len(set(names)) == 1]
    return reason, root.joinpath(top, *shared[: min(map(len, below[top])) - 1])

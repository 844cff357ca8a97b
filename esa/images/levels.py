"""Noticing that a folder is a level above or below the one that holds the classes."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import zip_longest
from pathlib import Path

from esa.images.decoding import has_image_suffix
from esa.images.names import class_name, class_of_folder

PARTS = {"train", "test", "val", "valid", "validation", "training", "testing", "eval"}
_SOURCES = re.compile(
    r"(cam|camera|day|week|month|year|session|batch|run|sample|site|station|slide|plate|dive|cruise|video|burst|part)"
    r"[-_ .]?(\d+[a-z]?|[a-z])"
)


class WrongLevel(ValueError):
    pass


def _is_part(name: str) -> bool:
    return bool(PARTS.intersection(re.findall(r"[a-z]+", name.lower())))


def check_level(root: Path, folders: Mapping[Path, tuple[str, ...]], known: Collection[str] = ()) -> None:
    """Refuse a folder whose own folders may not be the classes.

    `folders` gives those between it and each file, and `known` the classes that were learned before.
    """
    trails = {trail for file, trail in folders.items() if trail and has_image_suffix(file)}
    if wrong := _by_known_classes(root, trails, known) or _by_layout(root, trails, known):
        reason, folder = wrong
        raise WrongLevel(
            f"{root} {reason}. Give the folder that has a folder for each class, such as {folder}. "
            "Or give --level: 1 takes its own folders for the classes, 2 those within them, and so on."
        )
    if groups := _possible_groups(trails, known):
        deepest = max(sorted(groups), key=len)
        choices = " or ".join(
            f"--level {depth} for classes such as {name!r}" for depth, name in enumerate(deepest, 1)
        )
        raise WrongLevel(f"{root} has folders within folders, and either could be the classes. Give {choices}.")


def _possible_groups(trails: set[tuple[str, ...]], known: Collection[str]) -> list[tuple[str, ...]]:
    """Within a class, folders say where or when images were taken, as camera1 does. A lone name is harmless."""
    nested = [trail for trail in trails if trail[1:] and class_of_folder(class_name(trail[0])) not in known]
    for names in zip_longest(*(trail[1:] for trail in nested)):
        inner = {
            name
            for name in names
            if name and not (_is_part(name) or _is_date(name) or _SOURCES.fullmatch(name.lower()))
        }
        if len(inner) > 1 or any(class_name(name) in known for name in inner):
            return nested
    return []


def _is_date(name: str) -> bool:
    return bool(re.match(r"(19|20)\d\d[-_. ]?[01]\d", name))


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
    elif nested and all(map(_is_date, nested)):
        reason, top = "holds dates, not classes", nested[0]
    elif len(below) == 1 and not known and len(below[top := next(iter(below))] - {()}) > 1:
        reason = "holds one folder, with several in it"
    else:
        return None
    shared = [names[0] for names in zip(*below[top], strict=False) if len(set(names)) == 1]
    return reason, root.joinpath(top, *shared[: min(map(len, below[top])) - 1])

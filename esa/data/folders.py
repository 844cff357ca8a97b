"""Finding a user's image files and their class names, in a folder or a CSV file."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, reduce
from pathlib import Path

from esa.data.csvfile import read_csv
from esa.data.levels import PARTS, check_level
from esa.data.names import class_name, similar_names, spellings
from esa.files import PathLike

__all__ = ["PARTS", "TO_REVIEW", "class_name", "labelled_files", "similar_names", "unlabelled_files", "visible"]

TO_REVIEW = ("_unfamiliar", "_unsure")  # Where sorted images wait for a person. Neither is a class.
_LEFT_BY_SYSTEMS = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r"}
_HEADINGS = {
    "path": ("file", "filename", "file_name", "filepath", "file_path", "image", "image_path"),
    "label": ("class", "class_name", "category"),
}


def visible(folder: Path) -> list[Path]:
    return sorted(
        each for each in folder.iterdir() if each.name[0] != "." and each.name.lower() not in _LEFT_BY_SYSTEMS
    )


def _files(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:  # A link may lead back up.
        for each in visible(path):
            yield from _files(each, (*above, real))


def _existing(source: PathLike) -> Path:
    if not (path := Path(source).expanduser()).exists() or source == "":
        raise FileNotFoundError(f"There is no folder or file at {str(source)!r}.")
    return path


def _loosely(name: str) -> str:
    """What is left of a file's name once it has been through another system and a CSV file."""
    return class_name(name.encode(errors="backslashreplace").decode()).casefold()


def _finder(root: Path) -> Callable[[str], Path]:
    """A function from a written path to its file. It lists each folder once at most."""

    @cache
    def entries(folder: Path) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for each in folder.iterdir() if os.access(f"{folder}/", os.R_OK) else ():
            found[_loosely(each.name)].append(each)
        return dict(found)

    def entry(folder: Path, name: str) -> Path:
        alike = [] if os.path.lexists(folder / name) else entries(folder).get(_loosely(name), [])
        return alike[0] if len(alike) == 1 else folder / name

    def find(written: str) -> Path:
        # A backslash is part of a name here, and a separator on Windows.
        for reading in (written, written.replace("\\", "/")):
            path = root / reading
            if not os.path.lexists(path):
                path = reduce(entry, Path(reading).parts, root)
            if os.path.lexists(path):
                break
        return path

    return find


def _listed(table: Path, *columns: str) -> Iterator[tuple[Path, str]]:
    """Paths count from the table's own folder."""
    find = _finder(table.parent)
    for line, cells in read_csv(table, columns, _HEADINGS):
        if not cells["path"]:
            raise ValueError(f"{table}, line {line}: the path is empty.")
        yield find(cells["path"]), cells.get("label", "")


def _in_class_folders(root: Path, known: dict[str, str]) -> list[tuple[Path, str]]:
    entries, above = visible(root), (root.resolve(),)
    if not any(each.is_dir() for each in entries):
        raise ValueError(f"{root} has no folders. Put each class's images into a folder with its name.")
    listing = [
        (file, each.name if file != each and each.name not in TO_REVIEW else "")
        for each in entries
        for file in _files(each, above)
    ]
    check_level(root, (file for file, label in listing if label), known)
    return listing


def labelled_files(source: PathLike, known: Iterable[str] = ()) -> list[tuple[Path, str]]:
    """Each file with its class name, which is empty if it has none. `known` are the classes met before."""
    path, spelled = _existing(source), spellings(known)
    listing = _in_class_folders(path, spelled) if path.is_dir() else _listed(path, "path", "label")
    return [(file, spelled.get(name := class_name(label), name)) for file, label in listing]


def unlabelled_files(source: PathLike) -> list[Path]:
    """The files in a folder and below it, those that a CSV file lists, or one file."""
    path = _existing(source)
    if path.is_file() and path.suffix.lower() in (".csv", ".tsv"):
        return [file for file, _ in _listed(path, "path")]
    return list(_files(path))

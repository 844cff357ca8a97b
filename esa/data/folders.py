"""Finding a user's image files and their class names, in a folder or a CSV file."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from esa.data.csvfile import read_csv
from esa.files import PathLike

PARTS = {"train", "test", "val", "valid", "validation"}
_LEFT_BY_SYSTEMS = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r"}
_HEADINGS = {
    "path": ("file", "filename", "file_name", "filepath", "file_path", "image", "image_path"),
    "label": ("class", "class_name", "category"),
}


def class_name(text: str) -> str:
    """macOS spells é as two characters, and other systems as one."""
    return unicodedata.normalize("NFC", text).strip()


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


def _listed(table: Path, *columns: str) -> Iterator[tuple[Path, str]]:
    """Paths count from the table's own folder, and may have been written on Windows."""
    for line, cells in read_csv(table, columns, _HEADINGS):
        if not cells["path"]:
            raise ValueError(f"{table}, line {line}: the path is empty.")
        yield table.parent / cells["path"].replace("\\", "/"), class_name(cells.get("label", ""))


def labelled_files(source: PathLike) -> list[tuple[Path, str]]:
    """Each file with its class name, which is empty if it has none."""
    path = _existing(source)
    if not path.is_dir():
        return list(_listed(path, "path", "label"))
    folders = [each for each in visible(path) if each.is_dir()]
    if not folders:
        raise ValueError(f"{path} has no folders. Put each class's images into a folder with its name.")
    if all(each.name.lower() in PARTS and any(map(Path.is_dir, visible(each))) for each in folders):
        raise ValueError(f"{path} holds parts of a dataset, not classes. Name one of them, such as {folders[-1]}.")
    return [
        (file, class_name(each.name) if each in folders else "")
        for each in visible(path)
        for file in _files(each, (path.resolve(),))
    ]


def unlabelled_files(source: PathLike) -> list[Path]:
    """The files in a folder and below it, those that a CSV file lists, or one file."""
    path = _existing(source)
    if path.is_file() and path.suffix.lower() in (".csv", ".tsv"):
        return [file for file, _ in _listed(path, "path")]
    return list(_files(path))


def similar_names(new: Iterable[str], old: Iterable[str] = ()) -> list[tuple[str, str]]:
    """Each new name with an earlier one that looks like the same class. Other numbers mean another class."""
    earlier: dict[tuple[int, ...], dict[str, str]] = {}
    pairs, known = [], list(old)
    for position, name in enumerate([*known, *sorted(new)]):
        numbered = earlier.setdefault(tuple(map(int, re.findall(r"\d+", name))), {})
        letters = re.sub(r"[\W\d_]|s$", "", unicodedata.normalize("NFKD", name.casefold()))
        if position >= len(known):
            pairs += [(name, numbered[close]) for close in difflib.get_close_matches(letters, numbered, 1, 0.82)]
        numbered.setdefault(letters, name)
    return pairs

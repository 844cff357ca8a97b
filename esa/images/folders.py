"""Finding a user's image files and their class names, in a folder or a CSV file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from esa.checks import PositiveCount, checked
from esa.images.levels import check_level
from esa.images.lists import listed
from esa.images.names import LEFT_BY_SYSTEMS, TO_REVIEW, class_name, class_of_folder, spellings
from esa.plumbing.files import PathLike, existing


def visible(folder: Path) -> list[Path]:
    return sorted(
        each for each in folder.iterdir() if each.name[0] != "." and each.name.lower() not in LEFT_BY_SYSTEMS
    )


def _files(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:  # A link may lead back up.
        for each in visible(path):
            yield from _files(each, (*above, real))


def _in_class_folders(root: Path, known: dict[str, str], level: int | None) -> list[tuple[Path, str]]:
    if not any(each.is_dir() for each in visible(root)):
        raise ValueError(f"{root} has no folders. Put each class's images into a folder with its name.")
    trails = {}
    for file in _files(root):
        folders = file.parts[len(root.parts) : -1]
        trails[file] = () if set(folders[: level or 1]) & set(TO_REVIEW) else folders
    if level is None:
        check_level(root, trails, known)
    labels = {trail: trail[: level or 1][-1] if trail else "" for trail in trails.values()}
    labels = {trail: name if class_name(name) in known else class_of_folder(name) for trail, name in labels.items()}
    return [(file, labels[trail]) for file, trail in trails.items()]


def labelled_files(
    source: PathLike, known: Iterable[str] = (), level: int | None = None, columns: str | None = None
) -> list[tuple[Path, str]]:
    """Each file with its class name, which is empty if it has none. `known` are the classes met before.

    In a folder, the classes lie `level` folders down, or as far as a branch goes. In a list, `columns` name theirs.
    """
    path, spelled, level = existing(source), spellings(known), checked("level", level, PositiveCount | None)
    listing = _in_class_folders(path, spelled, level) if path.is_dir() else listed(path, True, columns)
    return [(file, spelled.get(name := class_name(label), name)) for file, label in listing]


def unlabelled_files(source: PathLike, columns: str | None = None) -> list[Path]:
    """The files in a folder and below it, those that a CSV file lists, or one file."""
    path = existing(source)
    if path.is_file() and (columns or path.suffix.lower() in (".csv", ".tsv")):
        return [file for file, _ in listed(path, False, columns)]
    return list(_files(path))

"""A CSV file that lists images: which column is the path, which the label, and where each file lies."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, reduce
from pathlib import Path

from esa.images.decoding import has_image_suffix
from esa.images.names import class_name
from esa.plumbing.csvfile import NoHeader, Rows, column_name, read_csv, read_unheaded

_HEADINGS = {
    "path": ("file", "filename", "file_name", "filepath", "file_path", "image", "image_path", "img_file_name"),
    "label": ("class", "class_name", "category", "object_annotation_category"),
}
_TRUE_LABELS = ("true_label", "true_class", "ground_truth", "actual", "correct_label", "corrected_label")
_NAME_THEM = "Name the path's and the label's columns, as in --columns file,species or --columns 1,3."


def listed(table: Path, labelled: bool, columns: str | None = None) -> list[tuple[Path, str]]:
    """Each file with its label, if it is `labelled`. Paths count from the table's own folder."""
    return [(file, label) for file, label, _ in listed_with_cells(table, labelled, columns)]


def listed_with_cells(table: Path, labelled: bool, columns: str | None) -> list[tuple[Path, str, dict[str, str]]]:
    rows, (path, *label) = _rows(table, ["path", "label"][: 1 + labelled], columns)
    rows = [(line, cells) for line, cells in rows if cells[path] != "[t]"]  # EcoTaxa's row of types.
    find = _finder(table.parent)
    folder = _folder_column(table, rows, path)
    listing = []
    for line, cells in rows:
        if not cells[path]:
            raise ValueError(f"{table}, line {line}: the path is empty.")
        is_checked = cells.get("object_annotation_status", "validated") == "validated"  # EcoTaxa lists guesses too.
        written = f"{cells[folder]}/{cells[path]}" if folder and cells[folder] else cells[path]
        listing.append((find(written), cells[label[0]] if label and is_checked else "", cells))
    return listing


def _names_an_image(cell: str) -> bool:
    return has_image_suffix(Path(cell.strip()))


def _rows(table: Path, wanted: list[str], columns: str | None) -> tuple[Rows, Sequence[str]]:
    """The rows, and the names of their wanted columns."""
    if columns:
        names = [column_name(name) for name in columns.split(",")]
        if not len(wanted) <= len(set(names)) == len(names) <= 2:
            raise ValueError(f"The columns cannot be {columns!r}. {_NAME_THEM}")
        names = names[: len(wanted)]
        if not all(map(str.isdecimal, names)):
            return read_csv(table, names), names
        if (rows := read_unheaded(table, _names_an_image, skip_heading=True)) and set(names) <= set(rows[0][1]):
            return rows, names
        raise ValueError(f"{table} has no rows that name an image and have the columns {columns}.")
    try:
        rows = read_csv(table, wanted, _HEADINGS)
    except NoHeader as error:
        first = rows[0][1] if (rows := read_unheaded(table, _names_an_image)) else {}
        paths = [name for name, cell in first.items() if _names_an_image(cell)]
        if len(paths) != 1 or ("label" in wanted and len(first) != 2):
            raise ValueError(f"{error} {_NAME_THEM}") from None
        return rows, [*paths, *(first.keys() - paths)][: len(wanted)]
    header = rows[0][1] if rows and "label" in wanted else {}
    if "truth" in header:  # In a list of errors, the label is the model's wrong guess.
        return rows, ["path", "truth"]
    if others := [name for name in _TRUE_LABELS if name in header]:
        raise ValueError(f"{table} has the column {others[0]} beside its label, which may be a guess. {_NAME_THEM}")
    return rows, wanted


def _folder_column(table: Path, rows: Rows, path: str) -> str | None:
    """The column that holds each file's folder, if the path is only a name within it."""
    if not rows or "relativepath" in rows[0][1].keys() - {path}:  # Timelapse's.
        return "relativepath"
    leading, folders = [], {each.name for each in table.parent.iterdir()}
    for column in rows[0][1].keys() - {path}:
        inside = {cells[column].replace("\\", "/"): cells[path] for _, cells in rows}
        if any(
            os.path.isfile(table.parent / folder / name)  # noqa: PTH113 - Path's raises at a long note
            for folder, name in inside.items()
            if folder.partition("/")[0] in folders and not Path(name).is_absolute()
        ):
            leading.append(column)
    if len(leading) > 1:
        raise ValueError(f"In {table}, {' and '.join(sorted(leading))} both name folders that hold its files.")
    return leading[0] if leading else None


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

"""CSV as spreadsheets really save it, and as they can safely open it."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from esa.files import PathLike, atomic

Synonyms = Mapping[str, Sequence[str]]
_DELIMITERS = ",;\t"
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    safe = table.map(_as_text).rename(columns=_as_text)
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False, lineterminator="\n", encoding="utf-8", errors="backslashreplace")


def read_csv(
    path: PathLike, columns: Sequence[str], synonyms: Synonyms | None = None
) -> list[tuple[int, dict[str, str]]]:
    """The line number and cells of each row under the first header that names all the `columns`."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        try:
            for row in rows:
                header = _header(row, synonyms or {})
                if set(columns) <= set(header) and not _is_title(header, text, reader.line_num, synonyms or {}):
                    if twice := [name for name in columns if header.count(name) > 1]:
                        raise ValueError(f"{path} has two columns that could be the {twice[0]}. Rename one.")
                    return [(reader.line_num, _cells(path, reader.line_num, header, r)) for r in rows if any(r)]
        except csv.Error:
            continue  # A quote that never closes, under this delimiter.
    raise ValueError(f"{path} is not a CSV file with the columns {', '.join(columns)}.")


def whole_number(path: PathLike, line: int, column: str, cell: str) -> int:
    if not (match := re.fullmatch(r"(\d+)(?:[.,]0{1,2})?", cell)):
        raise ValueError(f"{path}, line {line}: {column} is {cell!r}, and should be a whole number.")
    return int(match[1])


def _header(row: list[str], synonyms: Synonyms) -> list[str]:
    """The cells as column names. A synonym counts only where the proper name is absent."""
    names = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in row]
    proper = {other: name for name, others in synonyms.items() if name not in names for other in others}
    return [proper.get(name, name) for name in names]


def _is_title(header: list[str], text: str, line: int, synonyms: Synonyms) -> bool:
    """A lone word such as "Image" passes for a header. It is a title if the next row names that column again."""
    names = set(filter(None, header))
    if len(names) > 1:
        return False
    below = next((row for row in text.split("\n")[line:] if row.strip(_DELIMITERS + '" ')), "")
    readings = (next(csv.reader([below], delimiter=each, skipinitialspace=True)) for each in _DELIMITERS)
    return any(names <= set(_header([cell.strip() for cell in row], synonyms)) for row in readings)


def _cells(path: PathLike, line: int, header: list[str], cells: list[str]) -> dict[str, str]:
    if any(cells[len(header) :]):
        raise ValueError(f"{path}, line {line} has more cells than the header. Put text with separators in quotes.")
    return dict.fromkeys(header, "") | dict(zip(header, map(_from_text, cells), strict=False))

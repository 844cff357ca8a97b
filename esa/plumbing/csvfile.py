"""CSV as spreadsheets really save it, and as they can safely open it."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from esa.plumbing.files import PathLike, atomic

Synonyms = Mapping[str, Sequence[str]]
Rows = list[tuple[int, dict[str, str]]]
_DELIMITERS = ",;\t"
_END = "\uffff"  # No text holds it. As a last row, it shows whether the last quote was closed.
_OTHER_FILES = {
    (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2", ".7z", ".rar"): "an archive. Unpack it first",
    (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"): "a workbook. Save its sheet as 'CSV UTF-8'",
    (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".heic"): "one image, where a folder or a CSV file is needed",
}
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class NoHeader(ValueError):
    pass


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_bytes(table: pd.DataFrame, for_excel: bool = True) -> bytes:
    """Excel needs a byte order mark to show accents. Other readers may trip over one, so plain ASCII has none."""
    text = table.map(_as_text).rename(columns=_as_text).to_csv(index=False, lineterminator="\n")
    return text.encode("utf-8-sig" if for_excel and not text.isascii() else "utf-8", "backslashreplace")


def write_csv(table: pd.DataFrame, path: PathLike, for_excel: bool = True) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(csv_bytes(table, for_excel))


def read_csv(path: PathLike, columns: Sequence[str], synonyms: Synonyms | None = None) -> Rows:
    """The line number and cells of each row under the first header that names all the `columns`."""
    text = _text_of(Path(path))
    for delimiter in _DELIMITERS:
        reader = _reader(text, delimiter)
        with suppress(csv.Error):  # A quote that never closes, under this delimiter.
            for row in reader:
                header = _header(row, synonyms or {})
                if set(columns) <= set(header) and not _is_title(header, text, reader.line_num, synonyms or {}):
                    if twice := [name for name in columns if header.count(name) > 1]:
                        raise ValueError(f"{path} has two columns that could be the {twice[0]}. Rename one.")
                    return list(_rows(path, reader, header, columns))
    raise NoHeader(f"{path} is not a CSV file with the columns {', '.join(columns)}.")


def read_unheaded(path: PathLike, is_data: Callable[[str], bool], skip_heading: bool = False) -> Rows:
    """The rows from the first that has such a cell, under the column names 1, 2, 3 … A title is skipped."""
    text, widths = _text_of(Path(path)), {}
    for delimiter in _DELIMITERS:
        reader, above = _reader(text, delimiter), 0
        with suppress(csv.Error):
            for row in reader:
                if any(map(is_data, row)):
                    widths[above, delimiter] = max(place for place, cell in enumerate(row, 1) if cell.strip())
                if any(map(is_data, row)) or (sum(map(bool, row)) > 1 and not skip_heading):
                    break
                above += 1
    if not widths:
        return []
    (above, delimiter), width = max(widths.items(), key=lambda each: each[1])
    reader, header = _reader(text, delimiter), [str(place + 1) for place in range(width)]
    list(islice(reader, above))
    return list(_rows(path, reader, header, header))


def _reader(text: str, delimiter: str) -> Any:
    return csv.reader([*io.StringIO(text), _END], delimiter=delimiter, skipinitialspace=True)


def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def _text_of(path: Path) -> str:
    for suffixes, advice in _OTHER_FILES.items():
        if path.suffix.lower() in suffixes:
            raise ValueError(f"{path} is {advice}.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. If it is a table, save it as 'CSV UTF-8'.") from None


def _rows(
    path: PathLike, reader: Any, header: list[str], columns: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """An open quote swallows the rows after it. A note may have several lines, unless they look like rows."""
    line = reader.line_num + 1
    with suppress(csv.Error):
        for row in reader:
            if row == [_END]:
                return
            cells = [cell.strip() for cell in row]
            if any(
                _END in cell
                or ("\n" in cell and (name in columns or cell.count(reader.dialect.delimiter) >= len(header) - 1))
                for name, cell in zip_longest(header, cells, fillvalue="")
            ):
                break
            if any(cells):
                yield line, _cells(path, line, header, cells)
            line = reader.line_num + 1
    raise ValueError(f"{path}, line {line}: a quote opens, and does not close on that line. Close or remove it.")


def whole_number(path: PathLike, line: int, column: str, cell: str) -> int:
    if not (match := re.fullmatch(r"(\d+)(?:[.,]0{1,2})?", cell)):
        raise ValueError(f"{path}, line {line}: {column} is {cell!r}, and should be a whole number.")
    return int(match[1])


def _header(row: list[str], synonyms: Synonyms) -> list[str]:
    """The cells as column names. A synonym counts only where the proper name is absent."""
    names = [column_name(cell) for cell in row]
    proper = {other: name for name, others in synonyms.items() if name not in names for other in others}
    return [proper.get(name, name) for name in names]


def _is_title(header: list[str], text: str, line: int, synonyms: Synonyms) -> bool:
    """A lone word such as "Image" passes for a header. It is a title if the next row names that column again."""
    names = set(filter(None, header))
    if len(names) > 1:
        return False
    below = next((row for row in text.split("\n")[line:] if row.strip(_DELIMITERS + '" ')), "")
    readings = (next(csv.reader([below], delimiter=each, skipinitialspace=True)) for each in _DELIMITERS)
    return any(names <= set(_header(row, synonyms)) for row in readings)


def _cells(path: PathLike, line: int, header: list[str], cells: list[str]) -> dict[str, str]:
    if any(cells[len(header) :]):
        raise ValueError(f"{path}, line {line} has more cells than the header. Put text with separators in quotes.")
    return dict.fromkeys(header, "") | dict(zip(header, map(_from_text, cells), strict=False))

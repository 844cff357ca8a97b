"""CSV as spreadsheets really save it, and as they can safely open it."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from esa.files import PathLike, atomic

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    safe = table.map(_as_text).rename(columns=_as_text)
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False, lineterminator="\n", encoding="utf-8")


def read_csv(path: PathLike, columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """The line number and cells of each row under the first header that names all the `columns`."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        try:
            for row in rows:
                header = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in row]
                if set(columns) <= set(header):
                    if twice := [name for name in columns if header.count(name) > 1]:
                        raise ValueError(f"{path} has two columns named {twice[0]}.")
                    return [(reader.line_num, _cells(header, cells)) for cells in rows if any(cells)]
        except csv.Error:
            continue  # A quote that never closes, under this delimiter.
    raise ValueError(f"{path} is not a CSV file with the columns {', '.join(columns)}.")


def _cells(header: list[str], cells: list[str]) -> dict[str, str]:
    return dict.fromkeys(header, "") | dict(zip(header, map(_from_text, cells), strict=False))

"""From a table's text back to the numbers that it shows."""

import re

import pandas as pd

MISSING = "–"
_NUMBER = r"[+-]?\d[\d,]*(?:\.\d+)?"
_FIGURE = re.compile(
    rf"(?P<value>{_NUMBER})(?: ± (?P<sd>{_NUMBER})| \((?P<low>{_NUMBER}) to (?P<high>{_NUMBER})\))?(?: \*)?"
)


def read_figure(cell: object) -> dict[str, float]:
    """The value of a cell such as "34.4 ± 0.6", with its deviation or interval. Empty for any other text."""
    found = _FIGURE.fullmatch(str(cell))
    parts = found.groupdict() if found else {}
    return {name: float(text.replace(",", "")) for name, text in parts.items() if text}


def as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """A flat table for a spreadsheet: deviations and intervals get columns of their own."""
    names = [", ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in table.columns]
    rows = table.index.to_frame(index=False)
    unnamed = [*(f"group {level}" for level in range(1, rows.shape[1])), "row"]
    columns = [rows.set_axis([own or other for own, other in zip(table.index.names, unnamed, strict=True)], axis=1)]
    for name, (_, cells) in zip(names, table.reset_index(drop=True).items(), strict=True):
        cells = cells[cells.notna() & ~cells.isin([MISSING, ""])]
        figures = list(map(read_figure, cells))
        if figures and all(figures):
            parts = pd.DataFrame(figures, cells.index)
            columns.append(parts.set_axis([name if p == "value" else f"{name}, {p}" for p in parts], axis=1))
        else:
            columns.append(cells.to_frame(name))
    return pd.concat(columns, axis=1)

"""What a table's cells hold. A figure stays a number until it is shown."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import isfinite, nan
from numbers import Real
from typing import Any

import pandas as pd

MISSING = "–"
SAVED_DIGITS = 4  # Later ones differ between processors.


class Cell(ABC):
    """A figure with its uncertainty. `float` gives the figure, and `str` what a table shows."""

    @abstractmethod
    def numbers(self) -> dict[str, float]:
        """The figure under "", then the others by name."""

    @abstractmethod
    def texts(self) -> tuple[str, str]:
        """The figure as it is shown, and what follows it in small print."""

    def __float__(self) -> float:
        return float(self.numbers()[""])

    def __str__(self) -> str:
        return " ".join(self.texts()).rstrip()


@dataclass(frozen=True)
class Amount(Cell):
    value: float
    deviation: float = nan
    style: str = "z.1f"
    """How `format` writes it."""

    def numbers(self) -> dict[str, float]:
        return {"": self.value, "sd": self.deviation}

    def texts(self) -> tuple[str, str]:
        return f"{self.value:{self.style}}", "" if pd.isna(self.deviation) else f"± {self.deviation:{self.style}}"


def plus_minus(mean: float, deviation: float = nan, digits: int = 1) -> Any:
    """An `Amount`, or the dash for a missing one. pandas' stubs allow no such cell, hence Any."""
    return MISSING if pd.isna(mean) else Amount(mean, deviation, f"z.{digits}f")


def spread(values: pd.Series) -> Any:
    return plus_minus(values.mean(), values.std())


def is_figure(cell: object) -> bool:
    return isinstance(cell, Cell | Real) and not isinstance(cell, bool)


def best_cells(table: pd.DataFrame) -> pd.DataFrame:
    """True for each cell that won its column."""
    best = table.attrs.get("best", ())
    marks = [[frozenset((row, column)) in best for column in table.columns] for row in table.index]
    return pd.DataFrame(marks, table.index, table.columns, dtype=bool)


def _numbers(cell: Cell | float) -> dict[str, float]:
    numbers = cell.numbers() if isinstance(cell, Cell) else {"": cell}
    return {name: round(number, SAVED_DIGITS) for name, number in numbers.items() if isfinite(number)}


def as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """A flat table for a spreadsheet: deviations, intervals and the marks of the best get columns of their own."""
    names = [", ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in table.columns]
    rows, best = table.index.to_frame(index=False), best_cells(table).to_numpy()
    unnamed = [*(f"group {level}" for level in range(1, rows.shape[1])), "row"]
    columns = [rows.set_axis([own or other for own, other in zip(table.index.names, unnamed, strict=True)], axis=1)]
    for name, (_, cells), marks in zip(names, table.reset_index(drop=True).items(), best.T, strict=True):
        cells = cells[cells.notna() & ~cells.isin([MISSING, ""])]
        if len(cells) and all(map(is_figure, cells)):
            parts = pd.DataFrame(map(_numbers, cells), cells.index)
            columns.append(parts.set_axis([f"{name}, {part}" if part else name for part in parts], axis=1))
        else:
            columns.append(cells.to_frame(name))
        if marks.any():
            columns.append(pd.DataFrame({f"{name}, best": marks}))
    return pd.concat(columns, axis=1)

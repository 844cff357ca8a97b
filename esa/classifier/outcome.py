"""What a command gives back: its report, and the change to commit. Importing this takes no time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

LISTED = 10


@dataclass(frozen=True)
class Outcome:
    report: str = ""
    skipped: Sequence[Sequence[str]] = ()
    """The path of each file that was left out, and the reason."""
    commit: Callable[[], None] | None = None

    @property
    def remarks(self) -> list[str]:
        lines = [f"Skipped {path}: {reason}." for path, reason in self.skipped[:LISTED]]
        return lines + [f"Skipped {len(self.skipped) - LISTED:,} more."] * (len(self.skipped) > LISTED)


def as_columns(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Numbers get one decimal and stand to the right, and a missing one is a dash."""
    cells = [[_cell(value) for value in row] for row in rows]
    is_text = [all(isinstance(row[at], str) for row in rows) for at in range(len(heading))]
    widths = [max(map(len, column)) for column in zip(heading, *cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if left else cell.rjust(width)
            for cell, width, left in zip(line, widths, is_text, strict=True)
        ).rstrip()
        for line in (heading, *cells)
    )


def _cell(value: object) -> str:
    return f"{value:.1f}".replace("nan", "-") if isinstance(value, float) else str(value)

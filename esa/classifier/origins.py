"""Where a label comes from. Only some labelled images can measure a model fairly."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from esa.checks import Share, checked
from esa.images.lists import listed_with_cells
from esa.images.names import class_name
from esa.plumbing.files import check_format

FORMAT = 1
"""Of the record in a sorted folder, and of the list that the review page saves."""
RECORD = ".esa-guesses.json"
PICKED = "Some of these images were picked for the model's doubts or errors, so the figure may be too low."


class Origin(IntEnum):
    FAIR = 0
    CHOSEN = 1
    """A person gave the label, but the image was picked for what the model said of it."""
    GUESS = 2
    """The model sorted the file there, and nobody has moved it."""
    LISTED = 3
    """A row of the model's predictions, which a person may or may not have corrected."""


def record_guesses(folder: Path, label: str, files: Iterable[Path]) -> None:
    """It lies in the class's own folder, so that it goes wherever that is copied."""
    record = {"format": FORMAT, "label": label, "sizes": {file.name: file.stat().st_size for file in files}}
    (folder / RECORD).write_text(json.dumps(record))


def origins(source: Path, files: Sequence[tuple[Path, str]], columns: str | None) -> dict[Path, Origin]:
    """Those of the labelled `files` of a folder or list."""
    if not source.is_dir():
        rows = listed_with_cells(source, True, columns)
        return {file: origin_of_row(source, label, cells) for file, label, cells in rows}
    guesses = cache(_guesses)
    found = {
        file: Origin.GUESS
        for file, label in files
        if (size := guesses(file.parent).get((class_name(label), class_name(file.name))))
        and size == file.stat().st_size
    }
    # The files that were moved are the model's errors, so they are no fair sample either.
    return {file: found.get(file, Origin.CHOSEN if found else Origin.FAIR) for file, _ in files}


def origin_of_row(source: Path, label: str, cells: Mapping[str, str]) -> Origin:
    if "review_format" in cells:
        if cells["review_format"].isdecimal():
            check_format(source, int(cells["review_format"]), FORMAT)
        return Origin.FAIR if cells.get("why") == "random" else Origin.CHOSEN
    if "confidence" in cells and "truth" in cells:
        return Origin.CHOSEN
    return Origin.LISTED if "label_2" in cells and label == cells.get("label") else Origin.FAIR


def chance_in(source: Path, cells: Mapping[str, str]) -> float:
    """The chance with which the review page drew a row's image, or NaN. A spreadsheet may write it with a comma."""
    written = cells.get("chance", "").replace(",", ".") if "review_format" in cells else ""
    return checked(f"A chance in {source}", written, Annotated[Share, Field(gt=0)]) if written else math.nan


def _guesses(folder: Path) -> dict[tuple[str, str], int]:
    if not (file := folder / RECORD).is_file():
        return {}
    try:
        version, label, sizes = map(json.loads(file.read_bytes()).__getitem__, ("format", "label", "sizes"))
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{file} is damaged. Delete it if you have checked every label in its folder.") from None
    check_format(file, version, FORMAT)
    return {(class_name(label), class_name(name)): size for name, size in sizes.items()}


def guess_warnings(counts: Mapping[Origin, int]) -> list[str]:
    total, lines = sum(counts.values()), []
    if guesses := counts.get(Origin.GUESS):
        lines += [
            f"{guesses:,} of these {total:,} labels are the model's own: it sorted them, and nobody moved them."
        ]
    if listed := counts.get(Origin.LISTED):
        lines += [f"These {listed:,} labels are a list of the model's own predictions, unless you corrected them."]
    return [f"{line} Any that nobody checked may be wrong." for line in lines]

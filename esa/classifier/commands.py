"""What each `esa` command does. None changes a model itself: it returns its report, and the change to commit."""

import sys
import warnings
from argparse import ArgumentError
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from esa.checks import PositiveCount, Share, as_options, checked
from esa.classifier import Classifier, counting, evaluation, monthly, sorting
from esa.classifier.confidence import Prior
from esa.classifier.exported import check_onnx_name
from esa.classifier.outcome import Outcome, as_columns
from esa.classifier.predictions import usable
from esa.classifier.review import FirstView, check_page_name
from esa.hardware import keep_freed_memory, pick_device
from esa.plumbing.csvfile import csv_bytes
from esa.plumbing.editable import check_unedited


def run(command: str, model: Path, arguments: dict[str, Any]) -> Outcome:
    warnings.filterwarnings("ignore", "Skipped ")  # The reports list those.
    warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
    pick_device()
    keep_freed_memory()
    with _as_arguments():
        checked("--level", arguments.get("level"), PositiveCount | None)
    return globals()[command](model, **arguments)


@contextmanager
def _as_arguments() -> Iterator[None]:
    """What is refused in this block is wrong as it was typed, whatever the files hold."""
    try:
        yield
    except OSError:
        raise
    except ValueError as error:
        raise ArgumentError(None, str(error)) from None


def _revised(classifier: Classifier, model: Path) -> Outcome:
    return Outcome(f"Saved {model}: {classifier.history['what'].iloc[-1]}.", commit=partial(classifier.save, model))


def _table(table: pd.DataFrame) -> str:
    return as_columns([str(table.index.name), *table.columns], _rows(table.reset_index()))


def _rows(table: pd.DataFrame) -> list[tuple[Any, ...]]:
    return list(table.itertuples(index=False))


def learn(
    model: Path,
    images: str,
    new: bool,
    dry_run: bool,
    evaluate_on: str | None,
    level: int | None,
    columns: str | None,
    **choices: Any,
) -> Outcome:
    choices = {name: value for name, value in choices.items() if value is not None}
    if new:
        with _as_arguments():
            classifier = monthly.start(model, choices | {"options": as_options(choices.get("options"))})
    else:
        classifier = Classifier.load(model) if dry_run else monthly.open_to_change(model)
    update = monthly.learn(classifier, images, evaluate_on, level=level, columns=columns)
    saves = update.changed and not dry_run
    report = [update.summary, _table(update.classes), f"Saved {model}." if saves else "Nothing was saved."]
    return Outcome("\n".join(report), _rows(update.skipped), partial(classifier.save, model) if saves else None)


def predict(
    model: Path,
    images: str,
    output: str | None,
    sort_into: str | None,
    unsure_below: Any,
    prior: Prior,
    columns: str | None,
) -> Outcome:
    with _as_arguments():
        unsure_below = checked("--unsure-below", unsure_below, Share)
        if output:
            monthly.check_output_name(Path(output), Path(images))
    if sort_into:
        sorting.check_target(Path(sort_into), Path(images))
    table = monthly.label(Classifier.load(model), images, prior, columns, Path(output) if output else None)
    labelled, skipped = usable(images, table)
    if sort_into:  # Last, since a folder that is whole would stop the command from being repeated.
        sorting.sort_into(Path(sort_into), table, unsure_below)
    if not output and not sort_into:
        with suppress(BrokenPipeError):  # As with `| head`.
            sys.stdout.buffer.write(csv_bytes(table.round(4), for_excel=False))
    print(f"Labelled: {len(labelled):,}. Unfamiliar: {table['unfamiliar'].sum():,}.", file=sys.stderr)
    return Outcome(skipped=_rows(skipped))


def review(model: Path, images: str, output: str, first: Any, columns: str | None) -> Outcome:
    with _as_arguments():
        checked("--first", first, FirstView)
        check_page_name(output)
    written = Classifier.load(model).review(images, output, first, columns=columns)
    return Outcome(written.summary, _rows(written.skipped))


def count(model: Path, folders: list[str], checked: list[str], output: str | None) -> Outcome:
    _check_outputs(output, counting.FILES)
    found = Classifier.load(model).count(*folders, checked=checked)
    if output:
        found.save(output)
    shown = found.table[(found.table["predicted"] > 0) | (found.table["estimate"] > 0)].set_index("folder")
    return Outcome("\n".join([found.summary, _table(shown), _about_outputs(output)]), _rows(found.skipped))


def _check_outputs(folder: str | None, names: Sequence[str]) -> None:
    for name in names if folder else ():
        check_unedited(Path(str(folder), name))


def _about_outputs(folder: str | None) -> str:
    return f"Wrote the tables and pictures into {folder}." if folder else "--output FOLDER adds files and pictures."


def evaluate(model: Path, images: str, output: str | None, **layout: Any) -> Outcome:
    _check_outputs(output, evaluation.FILES)
    found = Classifier.load(model).evaluate(images, **layout)
    if output:
        found.save(output)
    workload = "If you accept only the most confident labels, in percent:", _table(found.workload)
    report = [found.summary, _table(found.classes), "", *workload, _about_outputs(output)]
    return Outcome("\n".join(report), _rows(found.skipped))


def correct(model: Path, images: str, **layout: Any) -> Outcome:
    classifier = monthly.open_to_change(model)
    correction = classifier.correct(images, **layout)
    commit = partial(classifier.save, model) if len(correction.moved) else None
    return Outcome(correction.summary, _rows(correction.skipped), commit)


def rename(model: Path, old: str, new: str) -> Outcome:
    (classifier := monthly.open_to_change(model)).rename(old, new)
    return _revised(classifier, model)


def drop(model: Path, name: str) -> Outcome:
    (classifier := monthly.open_to_change(model)).drop(name)
    return _revised(classifier, model)


def export(model: Path, file: str) -> Outcome:
    with _as_arguments():
        check_onnx_name(file)
    Classifier.load(model).export(file)
    return Outcome(f"Wrote {file}.")

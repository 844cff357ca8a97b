"""What each `esa` command does. One that reads images returns how many files it skipped."""

import sys
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from esa.checks import Share, as_options, checked
from esa.classifier import Classifier, sorting
from esa.classifier.confidence import Prior
from esa.classifier.predictions import listed_in
from esa.data.csvfile import csv_bytes
from esa.data.editable import check_unedited, write_editable
from esa.files import check_writable

LISTED = 10


def run(command: str, arguments: dict[str, Any]) -> int | None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Skipped ")  # The reports list those.
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
        return globals()[command](**arguments | {"model": Path(arguments["model"]).expanduser()})


def _to_change(model: Path) -> Classifier:
    classifier = Classifier.load(model)
    check_writable(model)
    classifier.files.keeps_last = True
    return classifier


def _list_skipped(skipped: pd.DataFrame) -> int:
    for path, reason in skipped.head(LISTED).itertuples(index=False):
        print(f"Skipped {path}: {reason}.", file=sys.stderr)
    if len(skipped) > LISTED:
        print(f"Skipped {len(skipped) - LISTED:,} more.", file=sys.stderr)
    return len(skipped)


def _table(table: pd.DataFrame) -> str:
    return table.round(1).reset_index().to_string(index=False, na_rep="-")


def learn(model: Path, images: str, new: bool, dry_run: bool, evaluate_on: str | None, **choices: Any) -> int:
    choices = {name: value for name, value in choices.items() if value is not None}
    if new and model.exists():
        raise FileExistsError(f"{model} exists. Leave out --new to go on with it, or choose another name.")
    if not new and not model.exists():
        raise FileNotFoundError(f"There is no model file at {model}. To start one, add --new.")
    if choices and not new:
        raise ValueError(f"--{next(iter(choices)).replace('_', '-')} goes with --new. A model keeps it for life.")
    if new:
        classifier = Classifier(options=as_options(choices.pop("options", None)), **choices)
        classifier.files.watch(check_writable(model))
    else:
        classifier = Classifier.load(model) if dry_run else _to_change(model)
    update = classifier.learn(images, evaluate_on)
    if update.images and not dry_run:
        classifier.save(model)
    print(update.summary, _table(update.classes), sep="\n")
    print(f"Saved {model}." if update.images and not dry_run else "Nothing was saved.")
    return _list_skipped(update.skipped)


def predict(
    model: Path, images: str, output: str | None, sort_into: str | None, unsure_below: Any, prior: Prior
) -> int:
    unsure_below = checked("--unsure-below", unsure_below, Share)
    if output:
        if Path(output).suffix.lower() != ".csv" or Path(output).resolve() == Path(images).resolve():
            raise ValueError(f"--output should be a .csv file, and not the list of images. It is {output}.")
        check_unedited(output)
    if sort_into:
        sorting.check_target(Path(sort_into), Path(images))
    table = Classifier.load(model).predict(images, prior)
    problems = table.loc[table["problem"] != "", ["path", "problem"]]
    if len(problems) == len(table):
        raise ValueError("{} holds no usable image. {}: {}.".format(images, *problems.iloc[0]))
    if output:
        write_editable(listed_in(Path(output), table), output)
    if sort_into:
        sorting.sort_into(Path(sort_into), table, unsure_below)
    if not output and not sort_into:
        sys.stdout.buffer.write(csv_bytes(table.round(4), for_excel=False))
    print(f"Labelled: {len(table) - len(problems):,}. Unfamiliar: {table['unfamiliar'].sum():,}.", file=sys.stderr)
    return _list_skipped(problems)


def evaluate(model: Path, images: str, output: str | None) -> int:
    if output:
        check_writable(Path(output, "classes.csv"))
    evaluation = Classifier.load(model).evaluate(images)
    print(evaluation.summary, _table(evaluation.classes), sep="\n")
    if output:
        evaluation.save(output)
    print(f"Wrote the table and the pictures into {output}." if output else "--output FOLDER adds the pictures.")
    return _list_skipped(evaluation.skipped)


def correct(model: Path, images: str) -> int:
    classifier = _to_change(model)
    correction = classifier.correct(images)
    if len(correction.moved):
        classifier.save(model)
    print(correction.summary)
    return _list_skipped(correction.skipped)


def rename(model: Path, old: str, new: str) -> None:
    classifier = _to_change(model)
    classifier.rename(old, new)
    classifier.save(model)
    print(f"Saved {model}: {classifier.history['what'].iloc[-1]}.")


def drop(model: Path, name: str) -> None:
    classifier = _to_change(model)
    classifier.drop(name)
    classifier.save(model)
    print(f"Saved {model}: {classifier.history['what'].iloc[-1]}.")


def undo(model: Path) -> None:
    classifier = Classifier.load(model)
    kept = classifier.files.undo(model)
    print(f"Took back: {classifier.history['what'].iloc[-1]}. That model is now {kept}.")


def info(model: Path) -> None:
    classifier = Classifier.load(model)
    print(f"{model}: {repr(classifier)[1:-1]}, {model.stat().st_size / 1e6:.1f} MB.")
    print(_table(classifier.counts.sort_values(ascending=False, kind="stable").rename_axis("class").to_frame()))
    if len(classifier.history):
        print(f"\n{classifier.history.to_string(index=False)}")


def export(model: Path, file: str) -> None:
    Classifier.load(model).export(file)
    print(f"Wrote {file}.")

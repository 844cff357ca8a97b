"""The monthly job, as both the command and the notebooks do it: open a model, learn a month, label images."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from esa.classifier.classifier import Classifier
from esa.classifier.confidence import Prior
from esa.classifier.predictions import listed_in, usable
from esa.classifier.update import Update
from esa.plumbing.csvfile import csv_bytes
from esa.plumbing.editable import check_unedited, write_outputs
from esa.plumbing.files import PathLike, check_writable


def start(file: Path, choices: Mapping[str, Any]) -> Classifier:
    """A new model, which will refuse to be saved over one that someone else starts in that file meanwhile."""
    classifier = Classifier(**choices)
    classifier.files.watch(check_writable(file))
    return classifier


def open_to_change(file: Path) -> Classifier:
    """Its save will keep what `esa undo` brings back."""
    classifier = Classifier.load(file)
    check_writable(file)
    classifier.files.keeps_last = True
    return classifier


def learn(classifier: Classifier, images: PathLike, evaluate_on: PathLike | None, **layout: Any) -> Update:
    update = classifier.learn(images, evaluate_on, **layout)
    if not update.images and not update.repeats:
        raise ValueError("Nothing in {} could be learned. {}: {}.".format(images, *update.skipped.iloc[0]))
    return update


def check_output_name(output: Path, *inputs: Path) -> None:
    if output.suffix.lower() != ".csv" or output.resolve() in [each.resolve() for each in inputs]:
        raise ValueError(f"The output should be a .csv file, and none of the inputs. It is {output}.")


def label(
    classifier: Classifier, images: PathLike, prior: Prior, columns: str | None, output: Path | None
) -> pd.DataFrame:
    """The predictions. `output` gets them as a file that can be corrected and learned from."""
    if output:
        check_unedited(output)
    table = classifier.predict(images, prior, columns=columns)
    usable(images, table)
    if output:
        write_outputs({output: csv_bytes(listed_in(output, table))})
    return table

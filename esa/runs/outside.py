"""Training in another framework: a split goes out, and a CSV file of predictions comes back."""

from collections import defaultdict
from io import BytesIO
from math import nan
from pathlib import Path

import numpy as np
import pandas as pd

from esa.checks import unknown
from esa.data.sources import load_dataset
from esa.data.split import Split
from esa.images.names import class_name, spellings
from esa.methods import METHODS
from esa.plumbing.csvfile import csv_bytes, read_csv, whole_number
from esa.plumbing.editable import write_outputs
from esa.plumbing.files import PathLike
from esa.runs.experiment import Experiment
from esa.runs.identity import identify
from esa.runs.record import Run
from esa.runs.train import split_for


def _first_tasks(split: Split) -> dict[str, int]:
    """Each class's first task, with the classes in the order in which a learner meets them."""
    first = split.members.groupby("class")["task"].min().sort_values(kind="stable")
    return {str(name): int(task) for name, task in first.items()}


def _tag(split: Split) -> str:
    return f"s{split.fingerprint}"  # The letter stops spreadsheets from reading it as a number.


def export_split(experiment: Experiment, folder: PathLike) -> None:
    """Write an experiment's split into a folder: split.csv, images.npz, and a template.csv for predictions."""
    split = split_for(experiment, load_dataset(experiment.dataset))
    train, test = split.data.train[split.members["row"].to_numpy()], split.data.test
    test = test[np.argsort(test.ids, kind="stable")]
    arrival = pd.Series(test.labels).map(_first_tasks(split)).to_numpy()
    asked = [
        pd.DataFrame({"split": _tag(split), "task": task, "image_id": np.unique(test.ids[arrival <= task])})
        for task in range(1, len(split) + 1)
    ]
    arrays, tasks = BytesIO(), split.members["task"].to_numpy()
    np.savez(arrays, x_train=train.pixels, y_train=train.labels, task=tasks, x_test=test.pixels, id_test=test.ids)
    contents = {
        "template.csv": csv_bytes(pd.concat(asked).assign(label="")),
        "split.csv": split.as_csv(),
        "images.npz": arrays.getvalue(),
    }
    write_outputs({Path(folder, name): content for name, content in contents.items()})


def _read_predictions(path: PathLike, split: Split) -> dict[int, dict[str, str]]:
    """For each task after which there are predictions, the label of each image id."""
    images, classes = set(split.data.test.ids.tolist()), spellings(split.data.train.sizes)
    predicted: dict[int, dict[str, str]] = defaultdict(dict)
    for line, cells in read_csv(path, ("image_id", "label"), {"label": ("prediction", "predicted")}):
        where, image, label = f"{path}, line {line}", cells["image_id"].lower(), class_name(cells["label"])
        task = whole_number(path, line, "task", cells.get("task", str(len(split))))
        if cells.get("split", _tag(split)).lower() != _tag(split):
            raise ValueError(
                f"{where}: made for the split {cells['split']!r}, and this experiment's is {_tag(split)}."
            )
        if not 1 <= task <= len(split):
            raise ValueError(f"{where}: task is {task}, and the split has the tasks 1 to {len(split)}.")
        if image not in images:
            raise ValueError(f"{where}: {image!r} is not the id of an image that this experiment is scored on.")
        if label and label not in classes:
            raise ValueError(f"{where}: {unknown('class', label, split.data.classes)}")
        label = classes.get(cells["label"]) or classes.get(label, "")
        if label and predicted[task].setdefault(image, label) != label:
            raise ValueError(f"{where}: {image} has another label for task {task} further up.")
    return predicted


def score_predictions(experiment: Experiment, predictions: PathLike, name: str = "Predictions") -> Run:
    """Our measures for predictions made elsewhere on an experiment's split, as a run that any table takes.

    `name` is its row. Nothing was trained here, so the run is not stored, and has no time or bytes.
    """
    if name.lower() in METHODS:
        raise ValueError(f"{name} is one of the book's methods. Give your row another name.")
    data = load_dataset(experiment.dataset)
    split = split_for(experiment, data)
    first, test, predicted = _first_tasks(split), split.data.test, _read_predictions(predictions, split)
    correct = {}
    # Forgetting and the average over only some tasks would not compare with other rows.
    for task in range(1, len(split) + 1) if set(predicted) - {len(split)} else [len(split)]:
        seen = [each for each, arrived in first.items() if arrived <= task]
        asked = test[np.isin(test.labels, seen)]
        if missing := sorted(set(asked.ids.tolist()) - set(predicted[task])):
            raise ValueError(
                f"{predictions} has no label after task {task} for {len(missing)} images, such as {missing[0]}."
            )
        hits = asked[asked.labels == np.array([predicted[task][image] for image in asked.ids.tolist()], str)].sizes
        correct[str(task)] = [hits.get(each, 0) for each in seen]
    return Run(
        request=experiment.as_dict() | {"method": name, "options": {}},
        identity=identify(experiment, data.fingerprint) | {"method": name, "settings": {}, "revisions": {}},
        split_fingerprint=split.fingerprint,
        classes=list(first),
        first_task=list(first.values()),
        train_counts=split.counts.sum()[list(first)].tolist(),
        test_counts=[test.sizes.get(each, 0) for each in first],
        test_size=len(test),
        correct=correct,
        diagnostics={},
        seconds=nan,
        processor_seconds=nan,
        kept_bytes=nan,
        made_with={"predictions": Path(predictions).name},
    )

"""The files that the notebooks learn and predict work on: the user's, or else the example's."""

import os
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from esa.classifier import Classifier
from esa.classifier.predictions import listed_in
from esa.data.csvfile import csv_bytes
from esa.data.editable import check_unedited, write_outputs
from esa.files import check_writable
from esa.methods import METHODS
from esa.notebook import example
from esa.notebook.page import Page

_FILES = ("images", "model", "save_as", "evaluate_on", "output")
EXAMPLE_MODEL = "digits.esa"


class _Monthly(Page):
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        super().__init__(namespace)
        given = {name: self.values.get(name) for name in _FILES}
        self.files = {name: Path(text).expanduser() for name, text in given.items() if text}
        """The paths among the parameters, without those left empty."""
        self.is_example = "images" not in self.files
        if not self.is_example and "model" not in self.files:
            raise ValueError("Name the model's file too: -p model FILE")

    def _enter_example(self, images: str) -> None:
        """Work in a scratch folder from here on, which keeps the example's paths short."""
        self.files = {name: path.absolute() for name, path in self.files.items()} | {"images": Path(images)}
        self._scratch = tempfile.TemporaryDirectory()
        os.chdir(self._scratch.name)
        example.write_example(Path())

    def _check_target(self, name: str) -> None:
        """Fail before the work, not after it."""
        try:
            check_writable(self.files[name])
        except OSError as error:
            raise ValueError(f"{name} should be a file that can be written. {error}") from None


class Learning(_Monthly):
    """`classifier` is the model in the file `model`, or a new one if that file does not exist."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        super().__init__(namespace)
        if self.is_example:
            if any(self.files[name].exists() for name in ("model", "save_as") if name in self.files):
                raise ValueError("Name the images too: -p images FOLDER. The example's digits go into no old file.")
            self._enter_example(example.SECOND)
        model = self.files.setdefault("model", Path(EXAMPLE_MODEL))
        target = self.files.setdefault("save_as", model)
        self._check_target("save_as")
        if target.exists() and target.resolve() != model.resolve():
            raise ValueError(f"{target} exists. save_as never replaces another file.")
        if target != model and not model.exists() and not self.is_example:
            raise FileNotFoundError(f"There is no model file at {model}. To start one, leave out save_as.")
        self.classifier = self._continued(model) if model.exists() else self._new()
        if not target.exists():
            self.classifier.files.watch(target)
        if self.is_example:
            self.classifier.learn(example.FIRST)

    def _choices(self) -> dict[str, Any]:
        if len(self.values["memory"]) != 1:
            raise ValueError("This notebook takes one value of memory.")
        choices = {name: self.values[name] for name in ("method", "backbone", "hold_out", "options")}
        return choices | {"memory": self.values["memory"][0]}

    def _new(self) -> Classifier:
        return Classifier(**self._choices())

    def _continued(self, model: Path) -> Classifier:
        loaded = Classifier.load(model)
        parse = METHODS[loaded.method].Settings.parse
        has = dict(parse(loaded.settings))
        has |= {name: getattr(loaded, name) for name in ("method", "backbone", "hold_out")}
        asked = {name: value for name, value in self._choices().items() if name in self.given and value is not None}
        options = asked.pop("options", {})
        asked |= {name: value for name, value in parse(loaded.settings | options) if name in options}
        for name, value in asked.items():
            if value != has[name] and str(value) != str(has[name]):
                raise ValueError(f"{model} has {name} {has[name]}, which cannot change. Start a new model.")
        return loaded


class Predicting(_Monthly):
    """`classifier` is the model in the file `model`."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        super().__init__(namespace)
        if output := self.files.get("output"):
            self._check_target("output")
            inputs = [path.resolve() for name, path in self.files.items() if name != "output"]
            if output.suffix.lower() != ".csv" or output.resolve() in inputs:
                raise ValueError(f"output should be a .csv file, and none of the inputs. It is {output}.")
            check_unedited(output)
        if self.is_example:
            self._enter_example(example.UNLABELLED)
        if "model" in self.files:
            self.classifier = Classifier.load(self.files["model"])
        else:
            self.classifier = Classifier()
            with warnings.catch_warnings(action="ignore"):  # Of the example's broken file.
                for month in example.MONTHS:
                    self.classifier.learn(month)

    def write(self, predictions: pd.DataFrame) -> None:
        """Save them into `output`, if it is given, as a file that can be corrected and learned from."""
        if output := self.files.get("output"):
            write_outputs(
                {output: csv_bytes(predictions.round(4) if self.is_example else listed_in(output, predictions))}
            )

"""The files that the notebooks learn and predict work on: the user's, or else the example's."""

import os
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from esa.classifier import Classifier, monthly
from esa.methods import METHODS, method_name
from esa.notebook.page import Page
from esa.plumbing.files import check_writable
from esa_book import example

_FILES = ("images", "model", "save_as", "evaluate_on", "output")
EXAMPLE_MODEL = "digits.esa"


class _Monthly(Page):
    _left: Path | None = None
    """Where the kernel stood before it entered the example. A reader may go on to her own files."""

    def __init__(self, namespace: Mapping[str, Any], notebook: str) -> None:
        super().__init__(namespace, notebook)
        if _Monthly._left:
            os.chdir(_Monthly._left)
            _Monthly._left = None
        given = {name: self.values.get(name) for name in _FILES}
        self.files = {name: Path(text).expanduser() for name, text in given.items() if text}
        """The paths among the parameters, without those left empty."""
        self.is_example = "images" not in self.files
        if not self.is_example and "model" not in self.files:
            raise ValueError("Name the model's file too: -p model FILE")

    def _enter_example(self, images: str) -> None:
        """Work in a scratch folder from here on, which keeps the example's paths short."""
        self.files = {name: path.absolute() for name, path in self.files.items()} | {"images": Path(images)}
        self._scratch, _Monthly._left = tempfile.TemporaryDirectory(), Path.cwd()
        os.chdir(self._scratch.name)
        example.write_example(Path())


class Learning(_Monthly):
    """`classifier` is the model in the file `model`, or a new one if that file does not exist."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        super().__init__(namespace, "learn")
        if self.is_example:
            if any(self.files[name].exists() for name in ("model", "save_as") if name in self.files):
                raise ValueError("Name the images too: -p images FOLDER. The example's digits go into no old file.")
            self._enter_example(example.SECOND)
        model = self.files.setdefault("model", Path(EXAMPLE_MODEL))
        target = self.files.setdefault("save_as", model)
        in_place = check_writable(target) == model.resolve()
        if target.exists() and not in_place:
            raise ValueError(f"{target} exists. save_as never replaces another file.")
        if in_place and model.exists():
            self.classifier = self._checked(monthly.open_to_change(model))
        elif in_place or self.is_example:
            self.classifier = monthly.start(target, self._choices())
        elif model.exists():
            self.classifier = self._checked(Classifier.load(model))
            self.classifier.files.watch(target)
        else:
            raise FileNotFoundError(f"There is no model file at {model}. To start one, leave out save_as.")
        if self.is_example:
            self.classifier.learn(example.FIRST)

    def _choices(self) -> dict[str, Any]:
        if len(self.values["memory"]) != 1:
            raise ValueError("This notebook takes one value of memory.")
        choices = {name: self.values[name] for name in ("backbone", "hold_out", "options")}
        method = self.values["method"]
        if self.is_example and not method:
            choices["backbone"] = choices["backbone"] or example.BACKBONE
        return choices | {"method": method and method_name(method), "memory": self.values["memory"][0]}

    def _checked(self, loaded: Classifier) -> Classifier:
        """The first month's choices may be typed again, but not changed."""
        parse = METHODS[loaded.method].Settings.parse
        has = dict(parse(loaded.settings))
        has |= {name: getattr(loaded, name) for name in ("method", "backbone", "hold_out")}
        asked = {name: value for name, value in self._choices().items() if name in self.given and value is not None}
        options = asked.pop("options", {})
        asked |= {name: value for name, value in parse(loaded.settings | options) if name in options}
        for name, value in asked.items():
            if value != has[name] and str(value) != str(has[name]):
                raise ValueError(f"{self.files['model']} has {name} {has[name]}, which cannot change. Start anew.")
        return loaded


class Predicting(_Monthly):
    """`classifier` is the model in the file `model`."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        super().__init__(namespace, "predict")
        if output := self.files.get("output"):
            monthly.check_output_name(output, *(path for name, path in self.files.items() if name != "output"))
        if self.is_example:
            self._enter_example(example.UNLABELLED)
        if "model" in self.files:
            self.classifier = Classifier.load(self.files["model"])
        else:
            self.classifier = Classifier(backbone=example.BACKBONE)
            with warnings.catch_warnings(action="ignore"):  # Of the example's broken file.
                for month in example.MONTHS:
                    self.classifier.learn(month)

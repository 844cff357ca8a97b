"""A classifier that learns from one folder of images after another, and lives in one file."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from esa.checks import Count, checked
from esa.classifier import confidence, weights
from esa.classifier.choices import best_method, refuse_files, settings_for
from esa.classifier.intake import Intake
from esa.classifier.ledger import Ledger
from esa.classifier.model_file import FORMAT, ModelFiles
from esa.classifier.predictions import prediction_table
from esa.classifier.update import Update, class_table, copy_warnings, name_warnings
from esa.data.depth import Scale
from esa.data.folders import unlabelled_files
from esa.data.names import similar_names
from esa.data.pictures import darkness_warnings, scale_of
from esa.engine.learner import Learner, Task
from esa.engine.state import State
from esa.engine.stemmed import Stemmed
from esa.files import NewerFormat, PathLike, check_format
from esa.methods import METHODS
from esa.progress import counted

__all__ = ["FORMAT", "Classifier"]

SIDE = 32
SCORED_AT_ONCE = 512
Prior = Literal["equal", "seen"]


class Classifier:
    """Learns classes by name, from images that may be gone by the next update.

    `backbone` is "patches", which needs no download; "pretrained"; or a model's name on the Hugging Face hub,
    or its folder. `method` is one of the book's, by default the best for that backbone. `memory` is K, for the
    methods that keep images. `hold_out` is the most images per class to keep aside for recall and
    calibration.
    """

    def __init__(
        self,
        method: str | None = None,
        backbone: PathLike = "patches",
        memory: int = 2000,
        *,
        options: Mapping[str, Any] | None = None,
        hold_out: int = 10,
        seed: int = 1,
    ) -> None:
        self.backbone = os.fspath(backbone)
        self.method = method or best_method(self.backbone)
        self.hold_out: int = checked("hold_out", hold_out, Count)
        settings = settings_for(self.method, self.backbone, memory, options or {})
        self._learner = _new_learner(self.method, settings, checked("seed", seed, Count))
        self._ledger, self._temperature = Ledger(), 1.0
        self._scale: Scale | None = None
        self._scale_is_settled = False
        self.files = ModelFiles()

    @property
    def classes(self) -> list[str]:
        """The class names, in order of arrival."""
        return list(self._learner.classes)

    @property
    def counts(self) -> pd.Series:
        """How many different images of each class it has met, learned or held out."""
        return pd.Series(Counter(self._ledger.labels.values()), self.classes, dtype=int, name="images")

    @property
    def settings(self) -> dict[str, Any]:
        """The method's resolved settings."""
        return self._learner.settings.model_dump()

    @property
    def _side(self) -> int:
        return self.settings.get("resolution", 224) if self.settings.get("weights") else SIDE

    def __repr__(self) -> str:
        return f"<{self.method} on {self.backbone}: {len(self.classes)} classes, {self.counts.sum():,} images>"

    def learn(self, images: PathLike, evaluate_on: PathLike | None = None) -> Update:
        """Learn from a folder with a folder per class, or from a CSV file of paths and labels.

        Recall is measured on `evaluate_on`, a folder or file of the same kind, or else on held-out images. If
        anything fails, the classifier stays as it was.
        """
        # Both are listed before either is read, so that a mistyped name fails at once.
        intakes = [Intake(each, self._side, self.classes) for each in (images, evaluate_on) if each is not None]
        scale = (
            self._scale if self._scale_is_settled else scale_of(path for path, label in intakes[0].files if label)
        )
        with ExitStack() as stack:
            for intake in intakes:
                intake.scale = scale
            month, *named = map(stack.enter_context, intakes)
            month.drop_known(self._ledger.labels)
            similar = similar_names({item.label for item in month.items} - set(self.classes), self.classes)
            dark = [note for each in intakes for note in darkness_warnings(each.dark, len(each.files))]
            _warn(name_warnings(similar) + dark)  # Before the work, while it can still be stopped.
            learner, ledger, temperature = self._taught(month)
            evaluated = ledger.held_items
            asked: Iterable[Task] = [ledger.held]
            for intake in named:
                learned = ledger.learned
                month.skipped += intake.skipped
                month.skipped += [(e.path, "learned, so not evaluated") for e in intake.items if e.id in learned]
                evaluated = [item for item in intake.items if item.id not in learned]
                asked = intake.portions(evaluated)
            truth: list[str] = []
            old, new = [], []
            for task in asked:
                truth += task.labels
                old += _answers(self._learner, task.images)
                new += _answers(learner, task.images)
        before, after = Counter(self._ledger.labels.values()), Counter(ledger.labels.values())
        update = Update(
            classes=class_table(before, after, truth, old, new),
            skipped=pd.DataFrame(sorted(month.skipped), columns=["path", "reason"]),
            similar_names=similar,
            repeats=month.repeats,
            held_out=len(ledger.held.labels) - len(self._ledger.held.labels),
            evaluated_on="held-out images" if evaluate_on is None else os.fspath(evaluate_on),
            calibrated_on=len(ledger.held.labels),
            doubts=dark + copy_warnings(ledger.near_copies(evaluated), len(evaluated)),
        )
        skipped = [f"Skipped {path}: {reason}." for path, reason in sorted(month.skipped)]
        more = [f"The report lists all {len(skipped)} skipped files."] if len(skipped) > 10 else []
        _warn(skipped[:10] + more)
        self._scale, self._scale_is_settled = scale, self._scale_is_settled or scale is not None
        self._learner, self._ledger, self._temperature = learner, ledger, temperature
        return update

    def _taught(self, month: Intake) -> tuple[Learner, Ledger, float]:
        """A copy of the learner that has learned the month's images, with its ledger and temperature."""
        if not month.items:
            return self._learner, self._ledger, self._temperature
        held = self._ledger.to_hold(month.items, self.hold_out)
        ledger, taught = self._ledger.including(month, held), sorted(set(month.items) - set(held))
        learner = _new_learner(self.method, self._learner.settings, self._learner.seed)
        learner.load_state(deepcopy(self._learner.state()))
        with counted(None, "Learning", total=len(taught)) as bar:
            for task in month.portions(taught):
                learner.on_progress = partial(_advance, bar, int(bar.n), len(task.labels))
                learner.learn(task)
        # Learned images are a poor stand-in, but still give a usable scale.
        sample = ledger.held if ledger.held.labels else next(month.portions(taught[:SCORED_AT_ONCE]))
        scores = _scores(learner, sample.images)
        if scores.isnan().any():
            raise ValueError("Training diverged, and nothing was changed. Try a lower lr, or the default method.")
        columns = {name: column for column, name in enumerate(learner.classes)}
        labels = torch.tensor([columns[name] for name in sample.labels])
        return learner, ledger, confidence.fit_temperature(scores, labels)

    def predict(self, images: PathLike, prior: Prior = "equal") -> pd.DataFrame:
        """A row for each file in a folder and below it, for each path in a CSV file, or for one image.

        The columns are path, label, confidence, label_2, confidence_2, label_3, confidence_3, and problem, which
        says why a file could not be read. With `prior="equal"` all classes count as equally likely, and with
        "seen" as frequent as they were in the updates.
        """
        prior = checked("prior", prior, Prior)
        if not self.classes:
            raise ValueError("This classifier has learned nothing yet. Call learn first.")
        if not (files := unlabelled_files(images)):
            raise ValueError(f"{images} holds no files.")
        likelihoods = torch.tensor(self.counts.tolist()) if prior == "seen" else torch.ones(len(self.classes))

        def probabilities(batch: Tensor) -> Tensor:
            return confidence.probabilities(_scores(self._learner, batch), self._temperature, likelihoods)

        return prediction_table(files, self._side, self.classes, probabilities, self._scale)

    def save(self, path: PathLike) -> None:
        """Write all that it needs into one file. An old file is replaced only once the new one is whole.

        If another update has changed that file since this classifier read or wrote it, saving is refused.
        """
        pretrained = self.settings.get("weights")
        content = {
            "method": self.method,
            "revision": self._learner.revision,
            "backbone": self.backbone,
            "settings": self.settings,
            "seed": self._learner.seed,
            "hold_out": self.hold_out,
            "learner": self._learner.state(),
            "ledger": self._ledger.state(self.classes),
            "temperature": self._temperature,
            "scale": self._scale,
            "scale_is_settled": self._scale_is_settled,
            "weights": weights.pack(pretrained) if pretrained else {},
        }
        self.files.write(content, Path(path).expanduser())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model file. It holds only numbers and text, so loading it runs no code."""
        files, path = ModelFiles(), Path(path).expanduser()
        saved = files.read(path)
        try:
            model = cls(saved["method"], hold_out=saved["hold_out"])
            check_format(path, saved["revision"], METHODS[model.method].revision)
            model._restore(saved)
        except NewerFormat:
            raise
        except (ValueError, LookupError, TypeError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged, or is no model that this release can use: {error}") from error
        model.files = files
        return model

    def _restore(self, saved: State) -> None:
        settings, state = saved["settings"], saved["learner"]
        refuse_files(settings)
        if saved["weights"]:
            settings |= {"weights": weights.unpack(saved["weights"])}
            # The file's checksum covers the weights. In version 1, the stem's digest also covered random ones.
            state.get("stem", {}).clear()
        self._learner = _new_learner(self.method, METHODS[self.method].Settings.parse(settings), saved["seed"])
        self._learner.load_state(state)
        self._ledger = Ledger.of(saved["ledger"], self.classes)
        self.backbone, self._temperature = saved["backbone"], saved["temperature"]
        # Version 1 had no scale, and must go on reading images as it did.
        self._scale = Scale(*saved["scale"]) if saved.get("scale") else None
        self._scale_is_settled = saved.get("scale_is_settled", True)


def _new_learner(method: str, settings: Learner.Settings, seed: int) -> Learner:
    learner = METHODS[method](settings, seed)
    if isinstance(learner, Stemmed):
        learner.caches_features = False  # A month's images come once, and would only pile up on disk.
    return learner


def _warn(notes: list[str]) -> None:
    if notes:
        warnings.warn("\n".join(notes), stacklevel=3)


def _advance(bar: tqdm, start: int, size: int, share: float) -> None:
    bar.update(start + round(share * size) - bar.n)


def _scores(learner: Learner, images: Tensor) -> Tensor:
    return torch.cat([learner.scores(batch) for batch in images.split(SCORED_AT_ONCE)])


def _answers(learner: Learner, images: Tensor) -> list[str]:
    if not learner.classes or not len(images):
        return [""] * len(images)
    return [learner.classes[column] for column in _scores(learner, images).argmax(1)]

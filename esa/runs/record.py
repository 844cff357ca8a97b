"""A finished run, and its JSON file."""

import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from esa.plumbing.files import PathLike, atomic, check_format
from esa.runs.experiment import Experiment
from esa.runs.identity import Identity, digest

FORMAT = 1


@dataclass(frozen=True, repr=False)
class Run:
    """What one experiment measured. Accuracies are in percent."""

    request: dict[str, Any]
    """The experiment's fields."""
    identity: Identity
    """The resolved settings, the data's fingerprint and the revisions."""
    split_fingerprint: str
    classes: list[str]
    """In order of arrival. The lists below follow it."""
    first_task: list[int]
    train_counts: list[int]
    test_counts: list[int]
    test_size: int
    """All test images, those of classes that never came too."""
    correct: dict[str, list[int]]
    """For each task after which the method was scored, the test images that it got right in each seen class."""
    diagnostics: dict[str, Any]
    seconds: float
    """By the clock."""
    processor_seconds: float
    """For training and scoring, as if no feature had been cached."""
    kept_bytes: float
    made_with: dict[str, Any]
    """The commit, library versions and processor."""
    trained: bool = field(default=False, compare=False)
    """Whether this call trained it, rather than loading it."""
    shipped_accuracy: float | None = field(default=None, compare=False)
    """After `recompute`, the accuracy of the book's own run."""

    @property
    def key(self) -> str:
        return digest(self.identity)

    @cached_property
    def experiment(self) -> Experiment:
        return Experiment.restored(self.request)

    @property
    def accuracy(self) -> float:
        """A: the accuracy after the last task, on the whole test set."""
        return 100 * sum(self.correct[max(self.correct, key=int)]) / self.test_size

    @property
    def best_epoch_accuracy(self) -> float:
        """With `score_each_epoch`, the highest accuracy in the last task; otherwise A. It flatters the method."""
        earlier = max(self.diagnostics.get("correct_by_epoch", [0]))
        return max(self.accuracy, 100 * earlier / self.test_size)

    @property
    def accuracy_by_task(self) -> pd.Series:
        """The accuracy after each task, on the classes seen by then."""
        seen = {
            int(t): 100 * sum(hits) / max(sum(self.test_counts[: len(hits)]), 1) for t, hits in self.correct.items()
        }
        return pd.Series(seen, name="accuracy").rename_axis("task").sort_index()

    @property
    def average_accuracy(self) -> float:
        """The mean of `accuracy_by_task`. It is not A, and usually higher."""
        return float(self.accuracy_by_task.mean())

    @cached_property
    def class_accuracy(self) -> pd.DataFrame:
        """A row per task and a column per class; empty before a class arrives."""
        hits = pd.DataFrame({int(task): pd.Series(each, dtype=float) for task, each in self.correct.items()}).T
        tested = np.where(self.test_counts, self.test_counts, np.nan)
        return (100 * hits).div(tested).set_axis(self.classes, axis=1).rename_axis("task").sort_index()

    @property
    def mean_recall(self) -> float:
        """The last accuracy of each class, averaged, so that a rare class counts as much as a common one."""
        return float(self.class_accuracy.iloc[-1].mean())

    def next_month(self, known_only: bool = True) -> float:
        """In a stream, the accuracy on each month's images before they were learned. NaN for other runs.

        No method can name a class that it has not met. Such images are left out, or else count as errors.
        """
        right, known, images = np.sum(self.diagnostics.get("ahead") or [[np.nan] * 3], axis=0)
        return float(100 * right / (known if known_only else images))

    @property
    def forgetting(self) -> float:
        """Each earlier class's best accuracy less its last, averaged. NaN for a method scored only once."""
        return float((self.class_accuracy.iloc[:-1].max() - self.class_accuracy.iloc[-1]).mean())

    @property
    def accuracy_by_frequency(self) -> dict[str, float]:
        """The last accuracy of each third of the classes, by their number of training images."""
        ranked = self.class_accuracy.iloc[-1].iloc[np.argsort(-np.array(self.train_counts), kind="stable")]
        thirds = np.array_split(np.arange(len(ranked)), 3)
        return {
            name: float(ranked.iloc[third].mean())
            for name, third in zip(("frequent", "middling", "rare"), thirds, strict=True)
        }

    def __repr__(self) -> str:
        return f"<{self.experiment}: last accuracy {self.accuracy:.2f}, average {self.average_accuracy:.2f}>"

    def save(self, path: PathLike) -> None:
        stored = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        # For people who read the file; load() derives them again.
        summary = {"accuracy": self.accuracy, "accuracy_by_task": self.accuracy_by_task.round(2).tolist()}
        content = {"format": FORMAT, **summary, **stored}
        content["checksum"] = digest(content)
        lines = (
            f"{json.dumps(name)}: {json.dumps(value, separators=(',', ':'))}" for name, value in content.items()
        )
        with atomic(path) as scratch:
            scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

    @classmethod
    def load(cls, path: PathLike) -> "Run":
        """Read any run's file, a retired one too. A damaged or edited file raises ValueError."""
        try:
            content = json.loads(Path(path).read_bytes())
            version, checksum = int(content["format"]), content.pop("checksum", None)
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path} is damaged (not a run's JSON)") from None
        check_format(path, version, FORMAT)
        if checksum != digest(content):
            raise ValueError(f"{path} is damaged (its figures do not match their checksum)")
        return cls(**{each.name: content[each.name] for each in fields(cls) if each.compare})

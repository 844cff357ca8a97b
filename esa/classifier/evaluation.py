"""How good a model is on labelled images that it has not learned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from esa.classifier.predictions import listed_in
from esa.classifier.trials import FEW, Accuracy
from esa.plumbing.csvfile import csv_bytes
from esa.plumbing.editable import write_outputs
from esa.plumbing.files import PathLike

WORST, SHOWN_SIDE = 24, 256
ACCEPTED = (100, 95, 90, 80, 70, 50)
FILES = ("classes.csv", "workload.csv", "errors.csv", "confusion.png", "errors.png")


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `Classifier.evaluate` found. Figures are in percent."""

    answers: pd.DataFrame
    """A row per image: its path, its true class, and the model's label and confidence."""
    known: Sequence[str]
    skipped: pd.DataFrame
    """The path of each file that was left out, and the reason."""
    doubts: Sequence[str]
    pictures: dict[str, np.ndarray]
    """The images of the worst errors, whole but small, by path."""

    @property
    def accuracy(self) -> float:
        return float(Accuracy.of(self.answers))

    @property
    def classes(self) -> pd.DataFrame:
        """A row per class: its images, how often it was predicted, and its precision, recall and F1."""
        truth, label = self.answers["truth"], self.answers["label"]
        counts = {"images": truth, "predicted": label, "right": truth[truth == label]}
        table = pd.DataFrame({name: each.value_counts() for name, each in counts.items()}).fillna(0).astype(int)
        right = 100 * table.pop("right")
        table["precision"], table["recall"] = right / table["predicted"], right / table["images"]
        table["f1"] = 2 * right / (table["images"] + table["predicted"])
        few = np.where(table[["images", "predicted"]].min(axis=1) < FEW, "few images", "")
        return (
            table.assign(note=np.where(table.index.isin(self.known), few, "not learned"))
            .sort_index()
            .rename_axis("class")
        )

    @property
    def confusion(self) -> pd.DataFrame:
        """Images by true class (rows) and by the model's label (columns)."""
        names = self.classes.index.rename(None)
        return pd.crosstab(self.answers["truth"], self.answers["label"]).reindex(names, columns=names, fill_value=0)

    @property
    def errors(self) -> pd.DataFrame:
        """The wrong answers, the most confident first. Wrong labels of your own tend to be among those."""
        return most_confident_errors(self.answers)

    @property
    def workload(self) -> pd.DataFrame:
        """If only the most confident labels are accepted: their confidence and accuracy, and what is left."""
        ranked, rows = self.answers.sort_values("confidence", ascending=False, kind="stable"), {}
        for share in ACCEPTED:
            accepted = ranked.head(math.ceil(share * len(ranked) / 100))
            accuracy = Accuracy.of(accepted)
            lowest = 100 * accepted["confidence"].iloc[-1]
            rows[share] = lowest, float(accuracy), *accuracy.interval, len(ranked) - len(accepted)
        columns = ["confidence_from", "accuracy", "low", "high", "left_to_check"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("accepted")

    @property
    def summary(self) -> str:
        table = self.classes
        few = (table["note"] == "few images").sum()
        return "\n".join(
            [
                f"Accuracy: {Accuracy.of(self.answers)}.",
                f"Mean recall: {table['recall'].mean():.1f}%. Skipped: {len(self.skipped):,}.",
                *(
                    [f"Under {FEW} images stand behind a figure for {few} of the classes, so take those as rough."]
                    if few
                    else []
                ),
                *self.doubts,
            ]
        )

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.classes.round(1).to_string(na_rep='–')}"

    def save(self, folder: PathLike) -> None:
        """Write classes.csv, workload.csv, errors.csv, confusion.png and errors.png, over no file of yours."""
        from esa.classifier import plots  # matplotlib is slow to import.

        tables = [each.round(1).reset_index() for each in (self.classes, self.workload)]
        tables.append(listed_in(Path(folder, "errors.csv"), self.errors))
        contents = [csv_bytes(table) for table in tables]
        contents += map(plots.as_png, (plots.confusion(self.confusion), plots.errors(self.errors, self.pictures)))
        write_outputs({Path(folder, name): content for name, content in zip(FILES, contents, strict=True)})


def most_confident_errors(answers: pd.DataFrame) -> pd.DataFrame:
    return answers[answers["truth"] != answers["label"]].sort_values("confidence", ascending=False, kind="stable")

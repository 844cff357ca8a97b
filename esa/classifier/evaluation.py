"""How good a model is on labelled images that it has not learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import scipy  # It loads `stats` on first use, which keeps `import esa` quick.

from esa.classifier.predictions import listed_in
from esa.plumbing.csvfile import csv_bytes
from esa.plumbing.editable import write_outputs
from esa.plumbing.files import PathLike

FEW = 20
WORST = 24
FILES = ("classes.csv", "errors.csv", "confusion.png", "errors.png")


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
    """The worst errors as the model saw them, by path."""

    @property
    def accuracy(self) -> float:
        return 100 * float((self.answers["truth"] == self.answers["label"]).mean())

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
    def summary(self) -> str:
        table, total = self.classes, len(self.answers)
        low, high = scipy.stats.binomtest(total - len(self.errors), total).proportion_ci(method="wilson")
        interval = f"{100 * low:.1f} to {100 * high:.1f}"
        few = (table["note"] == "few images").sum()
        return "\n".join(
            [
                f"Accuracy: {self.accuracy:.1f}% of {total:,} images (95% interval {interval}).",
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
        """Write classes.csv, errors.csv, confusion.png and errors.png. None replaces a file of yours."""
        from esa.classifier import plots  # matplotlib is slow to import.

        tables = self.classes.round(1).reset_index(), listed_in(Path(folder, "errors.csv"), self.errors)
        contents = [csv_bytes(table) for table in tables]
        for figure in (plots.confusion(self.confusion), plots.errors(self.errors, self.pictures)):
            figure.savefig(picture := BytesIO(), format="png", dpi=130)
            contents.append(picture.getvalue())
        write_outputs({Path(folder, name): content for name, content in zip(FILES, contents, strict=True)})


def most_confident_errors(answers: pd.DataFrame) -> pd.DataFrame:
    return answers[answers["truth"] != answers["label"]].sort_values("confidence", ascending=False, kind="stable")

"""The report of one update."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from esa.classifier.calibration import Calibration
from esa.classifier.trials import FEW, Accuracy

FEWEST_EVALUATED = 3
SAME_FOLDER = "These images come from the same folders as learned ones, so the figure may be too high."


@dataclass(frozen=True, eq=False, repr=False)
class Update:
    """What `Classifier.learn` did. Printing it gives all of this as text."""

    before_learning: Accuracy
    """The old model's accuracy on the new images of the classes that it knew. `float` gives it in percent."""
    after_learning: Accuracy
    """The new model's accuracy on the evaluated images of the classes that it knows."""
    classes: pd.DataFrame
    """A row per class: its status, its new images and total, and its recall in percent before and after."""
    skipped: pd.DataFrame
    """The path of each file that was left out, and the reason."""
    similar_names: list[tuple[str, str]]
    """Pairs of class names that may mean one class. They are learned as two."""
    repeats: int
    """Images that the model had met before, or that came twice. They are not counted again."""
    held_out: int
    """How many of the new images were kept aside rather than learned."""
    evaluated_on: str
    new_flagged: tuple[int, int]
    """How many of the new classes' images the old model flagged as unfamiliar, and of how many."""
    changed: bool
    """Whether it learned any image, or fitted its confidence anew."""
    calibration: Calibration
    same_folders: tuple[bool, bool]
    """For each of the two accuracies, whether its images come from the same folders as learned ones."""
    doubts: Sequence[str] = ()
    """Sentences on anything else: former class names, nearly black images, or a figure that near-copies flatter."""

    @property
    def calibrated_on(self) -> int:
        """The number of images behind the confidences."""
        return sum(self.calibration.sources.values())

    @property
    def images(self) -> int:
        """The new images, learned or held out."""
        return int(self.classes["images"].sum())

    @property
    def new_classes(self) -> list[str]:
        return self.classes.index[self.classes["status"] == "new"].tolist()

    @property
    def returning_classes(self) -> list[str]:
        return self.classes.index[self.classes["status"] == "returning"].tolist()

    @property
    def summary(self) -> str:
        """All but the tables."""
        titles = (
            "this month's images of known classes, before they were learned",
            f"{self.evaluated_on}, afterwards",
        )
        figures = zip(titles, (self.before_learning, self.after_learning), self.same_folders, strict=True)
        lines = [
            f"Accuracy on {title}: {accuracy}." + f" {SAME_FOLDER}" * same_folder
            for title, accuracy, same_folder in figures
            if accuracy.images
        ]
        if self.images and not self.before_learning.images:
            why = "these labels are no fair sample" if self.returning_classes else "every class is new"
            lines.insert(0, f"Accuracy on this month's images before they were learned: none, as {why}.")
        lines += [
            f"New images: {self.images:,}, of which {self.held_out:,} held out.",
            f"Already known: {self.repeats:,}. Skipped: {len(self.skipped):,}.",
            f"New classes: {', '.join(self.new_classes) or 'none'}.",
            f"Returning classes: {', '.join(self.returning_classes) or 'none'}.",
            *name_warnings(self.similar_names),
            *self.doubts,
            *self.calibration.sentences,
            *["It had flagged {:,} of {:,} images of this month's new classes.".format(*self.new_flagged)]
            * bool(self.new_flagged[1]),
            f"Recall is measured on {self.evaluated_on}.",
        ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        skipped = [f"Skipped {path}: {reason}" for path, reason in self.skipped.itertuples(index=False)]
        return "\n".join([self.summary, self.classes.round(1).to_string(na_rep="–"), *skipped])


def name_warnings(pairs: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{one!r} looks like {other!r}, and counts as another class." for one, other in pairs]


def copy_warnings(copies: int, evaluated: int, which: str) -> list[str]:
    """Among different images, a few pass for near-copies too."""
    if copies <= evaluated // 5:
        return []
    share = f"{copies:,} of {which} {evaluated:,} images"
    return [f"About {share} are near-copies of learned ones, so their accuracy may be too high."]


def class_table(
    before: Counter[str], after: Counter[str], truth: Sequence[str], *answers: pd.DataFrame, same_folder: bool
) -> pd.DataFrame:
    """From each class's images before and after, and the old and the new model's `answers` to the `truth`."""
    asked, rows = Counter(truth), {}
    hits = [Counter(each["truth"][each["truth"] == each["label"]]) for each in answers]
    for name in sorted({*after, *asked}):
        added, enough = after[name] - before[name], asked[name] >= FEWEST_EVALUATED
        status = ("returning" if added else "absent") if before[name] else ("new" if added else "not learned")
        recalls = [
            100 * right[name] / asked[name] if enough and met[name] else float("nan")
            for right, met in zip(hits, (before, after), strict=True)
        ]
        marks = ", ".join(["few images"] * (asked[name] < FEW) + ["same folder"] * same_folder)
        rows[name] = (status, added, after[name], asked[name], *recalls, marks if enough else "too few to evaluate")
    columns = ["status", "images", "total", "evaluated", "recall_before", "recall_after", "note"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("class")

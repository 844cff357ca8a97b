"""The report of one update."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

FEWEST_EVALUATED = 3


@dataclass(frozen=True, eq=False, repr=False)
class Update:
    """What `Classifier.learn` did. Printing it gives all of this as text."""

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
    calibrated_on: int
    """The number of held-out images behind the confidences."""
    doubts: Sequence[str] = ()
    """Sentences on anything else: former class names, nearly black images, or a recall that near-copies flatter."""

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
        rough = "" if self.calibrated_on >= 30 else ", so take it as rough"
        lines = [
            f"New images: {self.images:,}, of which {self.held_out:,} held out.",
            f"Already known: {self.repeats:,}. Skipped: {len(self.skipped):,}.",
            f"New classes: {', '.join(self.new_classes) or 'none'}.",
            f"Returning classes: {', '.join(self.returning_classes) or 'none'}.",
            *name_warnings(self.similar_names),
            f"Recall is measured on {self.evaluated_on}.",
            *self.doubts,
            f"Confidence is calibrated on {self.calibrated_on:,} held-out images{rough}.",
        ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        skipped = [f"Skipped {path}: {reason}" for path, reason in self.skipped.itertuples(index=False)]
        return "\n".join([self.summary, self.classes.round(1).to_string(na_rep="–"), *skipped])


def name_warnings(pairs: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{one!r} looks like {other!r}, and counts as another class." for one, other in pairs]


def copy_warnings(copies: int, evaluated: int) -> list[str]:
    """Among different images, a few pass for near-copies too."""
    if copies <= evaluated // 5:
        return []
    share = f"{copies:,} of the {evaluated:,} evaluated images"
    return [f"About {share} are near-copies of learned ones, so recall may be too high."]


def class_table(
    before: Counter[str], after: Counter[str], truth: Sequence[str], old: Sequence[str], new: Sequence[str]
) -> pd.DataFrame:
    """From each class's images before and after, and the old and the new model's answers to the `truth`."""
    asked = Counter(truth)
    hits = [Counter(name for name, said in zip(truth, each, strict=True) if name == said) for each in (old, new)]
    rows = {}
    for name in sorted({*after, *asked}):
        added, enough = after[name] - before[name], asked[name] >= FEWEST_EVALUATED
        status = ("returning" if added else "absent") if before[name] else ("new" if added else "not learned")
        recalls = [
            100 * right[name] / asked[name] if enough and met[name] else float("nan")
            for right, met in zip(hits, (before, after), strict=True)
        ]
        rows[name] = (status, added, after[name], asked[name], *recalls, "" if enough else "too few to evaluate")
    columns = ["status", "images", "total", "evaluated", "recall_before", "recall_after", "note"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("class")

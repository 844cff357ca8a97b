"""Trials: a model's answers to labelled images that it had not learned. What it says of itself rests on them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from esa.classifier.judge import Judge
from esa.classifier.sample import Sample
from esa.plumbing.statefile import State

RIVALS = 20
GAPS = [f"gap_{rank}" for rank in range(RIVALS)]
"""How far each of the best scores lies below the first, in the judge's scale."""
TEXT = ["id", "truth", "label", "source"]
STRANGENESS, IF_UNMET = ["misfit", "distance"], ["misfit_if_unmet", "distance_if_unmet"]
NUMBERS = ["classes", "images", *STRANGENESS, *IF_UNMET, *GAPS]
"""The first two give the size of the model that answered."""
FEW = 30


def tried(judge: Judge, sample: Sample, source: str) -> pd.DataFrame:
    """A row for each image of a class that the judge knows."""
    classes = judge.learner.classes
    columns = {name: column for column, name in enumerate(classes)}
    if not (sample := sample.where(name in columns for name in sample.labels)):
        return no_trials()
    scores = (verdicts := judge(sample.inputs)).scores
    if scores.isnan().any():
        raise ValueError("Training diverged, and nothing was changed. Try a lower lr, or the default method.")
    best, own = scores.topk(min(RIVALS, len(classes))), torch.tensor([columns[name] for name in sample.labels])
    gaps = F.pad(
        (best.values - best.values[:, :1]) / judge.scale, (0, RIVALS - best.values.shape[1]), value=-torch.inf
    )
    if_unmet = judge.strangeness(verdicts, own) if len(classes) > 2 else torch.full((len(own), 2), torch.nan)
    sizes = torch.tensor([len(classes), judge.learner.counts.sum()]).expand(len(sample), 2)
    numbers = torch.column_stack([sizes, judge.strangeness(verdicts), if_unmet, gaps])
    text = zip(sample.ids, sample.labels, best.indices[:, 0].tolist(), strict=True)
    return from_state({"text": [[*row, classes[said], source] for *row, said in text], "numbers": numbers})


def no_trials() -> pd.DataFrame:
    return from_state({"text": [], "numbers": torch.zeros(0, len(NUMBERS))})


def together(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([no_trials(), *tables], ignore_index=True)


def as_state(trials: pd.DataFrame) -> State:
    return {"text": trials[TEXT].to_numpy().tolist(), "numbers": torch.tensor(trials[NUMBERS].to_numpy(np.float32))}


def from_state(state: State) -> pd.DataFrame:
    numbers = pd.DataFrame(state["numbers"].float().numpy(), columns=NUMBERS)
    return pd.DataFrame(state["text"], columns=TEXT, dtype=object).join(numbers)


@dataclass(frozen=True)
class Accuracy:
    """How many of some images were labelled rightly. It prints in percent, with Wilson's 95% interval."""

    right: int
    images: int

    @classmethod
    def of(cls, answers: pd.DataFrame) -> "Accuracy":
        return cls(int((answers["truth"] == answers["label"]).sum()), len(answers))

    def __float__(self) -> float:
        return 100 * self.right / self.images if self.images else float("nan")

    @property
    def interval(self) -> tuple[float, float]:
        z, wrong = 1.96, self.images - self.right
        middle, reach = self.right + z**2 / 2, z * (self.right * wrong / self.images + z**2 / 4) ** 0.5
        return 100 * max(middle - reach, 0) / (self.images + z**2), 100 * (middle + reach) / (self.images + z**2)

    def __str__(self) -> str:
        (low, high), few = self.interval, "; few images" if self.images < FEW else ""
        return f"{float(self):.1f}% of {self.images:,} images (95% interval {low:.1f} to {high:.1f}{few})"

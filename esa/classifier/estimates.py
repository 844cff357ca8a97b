"""How many images of each class a folder holds, from the model's labels and some checked ones.

This is double sampling (Tenenbein, 1972). The images are grouped by what the model said of them, and the checked
random sample tells what each group really holds. Most groups have few sampled images or none, so the model's
confidences give each a Dirichlet prior, and the intervals are the posterior's.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from esa.classifier.calibration import FLAGGED
from esa.classifier.predictions import RANKS

NOT_LEARNED = "(not learned)"
SURE = 0.9
DRAWS = 1000
SLACK = (
    0.05  # Of the unchecked images, at either end, and at least one. Labels are noisier than any model of errors.
)
ADAPTING_ROUNDS = 3
LEAST_NOVEL, NOVEL_SURPRISES = 0.1, 1 / 3


def estimated(images: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """A row per class, with its estimate and 95% interval.

    `images` are predictions with two more columns: `checked`, a label or "", and the `chance` with which the
    image was drawn for checking, or NaN if it was not.
    """
    names = pd.Index([*classes, *sorted(set(images["checked"]) - {"", NOT_LEARNED, *classes}), NOT_LEARNED])
    truth, is_open = names.get_indexer(pd.Index(images["checked"])), (images["checked"] == "").to_numpy()
    checked = np.bincount(truth[~is_open], minlength=len(names))
    novel = np.where(np.arange(len(names)) >= len(classes), checked + 1.0, 0)
    novel /= novel.sum()
    shares = _shares(images, names, len(classes), is_open, checked)
    # Among the unfamiliar images, those beyond the usual share of known ones are of classes that it lacks.
    unfamiliar = images["unfamiliar"].to_numpy()
    shares[unfamiliar] += max(LEAST_NOVEL, 1 - FLAGGED / max(unfamiliar.mean(), FLAGGED)) * (
        novel - shares[unfamiliar]
    )
    # Unforeseen errors lead to any class, more often to a common one. They only widen the intervals.
    common = np.sqrt(shares[is_open].sum(0) + checked + 1)
    surprises = (1 - NOVEL_SURPRISES) * common / common.sum() + NOVEL_SURPRISES * novel

    generator, draws, expected = np.random.default_rng(1), np.tile(checked, (DRAWS, 1)), checked.astype(float)
    doubt, chances = np.where(unfamiliar, 2, images["confidence"] < SURE), images["chance"].to_numpy(float)
    for rows in map(np.asarray, images.groupby([images["label"], doubt]).indices.values()):
        if size := len(unchecked := rows[is_open[rows]]):
            # The confidences weigh as much as one sampled image.
            weights = shares[unchecked].mean(0) + _evidence(truth[rows], chances[rows], len(names))
            expected += size * weights / weights.sum()
            draws += generator.multinomial(
                size, generator.dirichlet(weights + surprises / (size + 8) ** 0.5, DRAWS)
            )
    estimate = np.floor(expected + 1e-9).astype(int)
    estimate[np.argsort(estimate - expected)[: len(images) - estimate.sum()]] += 1  # So they add up.
    low, high = np.quantile(draws, [0.025, 0.975], axis=0, method="nearest")
    slack = np.ceil(SLACK * (estimate - checked).clip(1)).astype(int)
    low, high = (low - slack).clip(checked, estimate), (high + slack).clip(estimate, checked + is_open.sum())
    return pd.DataFrame({"estimate": estimate, "low": low, "high": high}, names.rename("class"))


def _evidence(truth: np.ndarray, chances: np.ndarray, classes: int) -> np.ndarray:
    """A sampled image weighs as the unchecked ones that it stands for, and all as Kish's effective size."""
    if not (is_sampled := chances < 1).any():
        return np.zeros(classes)
    stands_for = 1 / chances[is_sampled] - 1
    return np.bincount(truth[is_sampled], stands_for, classes) * stands_for.sum() / (stands_for**2).sum()


def _shares(
    images: pd.DataFrame, names: pd.Index, known: int, is_open: np.ndarray, checked: np.ndarray
) -> np.ndarray:
    """Each image's probabilities, moved halfway to the folder's own mix of classes (after Saerens et al., 2002)."""
    shares = np.zeros((len(images), len(names)))
    for rank in RANKS[:known]:
        columns = names.get_indexer(pd.Index(images[f"label{rank}"]))
        shares[np.arange(len(images)), columns] += images[f"confidence{rank}"].fillna(0).to_numpy(float)
    shares[:, :known] += (1 - shares.sum(1, keepdims=True)).clip(1e-9) / known
    adapted = shares
    for _ in range(ADAPTING_ROUNDS):
        adapted = shares * np.sqrt(adapted[is_open].sum(0) + checked + 1)
        adapted /= adapted.sum(1, keepdims=True)
    return adapted

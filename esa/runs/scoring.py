"""Scoring a learner. It is handed test images, never their labels."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from esa.data.dataset import Dataset, Images
from esa.engine.learner import Learner, as_tensor
from esa.engine.loop import Trained

CHUNK = 2500


class Scorer:
    def __init__(self, data: Dataset, learner: Learner) -> None:
        self.test, self.learner = data.test, learner
        self.diverged = False
        self.correct_by_epoch: list[int] = []

    def _chunks(self, asked: Images) -> Iterator[tuple[Tensor, Tensor]]:
        """The images of the classes seen so far, in order of content, with their positions in `classes`."""
        columns = {name: column for column, name in enumerate(self.learner.classes)}
        rows = np.flatnonzero(np.isin(asked.labels, self.learner.classes))
        rows = rows[np.argsort(asked.ids[rows], kind="stable")]
        for start in range(0, len(rows), CHUNK):
            images = asked[rows[start : start + CHUNK]]
            yield as_tensor(images), torch.tensor([columns[name] for name in images.labels.tolist()])

    def _hits(self, scores: Tensor, labels: Tensor) -> Tensor:
        best, predicted = scores.max(1)
        return labels[(predicted == labels) & best.isfinite()].bincount(minlength=len(self.learner.classes))

    def correct_by_class(self) -> list[int]:
        return self._correct(self.test)

    def note_epoch(self) -> None:
        self.correct_by_epoch.append(sum(self.correct_by_class()))

    def ahead(self, month: Images) -> list[int]:
        """Before a month is learned: its images that are labelled right, those of known classes, and all."""
        return [sum(self._correct(month)), int(np.isin(month.labels, self.learner.classes).sum()), len(month)]

    def confused(self) -> list[list[int]]:
        """For each kind of error on the test images: the true class, the predicted one, and how often."""
        pairs: Counter[tuple[int, int]] = Counter()
        for images, labels in self._chunks(self.test):
            pairs.update(zip(labels.tolist(), self.learner.scores(images).argmax(1).tolist(), strict=True))
        return [[truth, label, count] for (truth, label), count in sorted(pairs.items()) if truth != label]

    def _correct(self, asked: Images) -> list[int]:
        correct = torch.zeros(len(self.learner.classes), dtype=torch.long)
        for images, labels in self._chunks(asked):
            scores = self.learner.scores(images)
            self.diverged |= bool(scores.isnan().any())
            correct += self._hits(scores, labels)
        return correct.tolist()

    def learned_by_heart(self) -> dict[str, list[int]]:
        """For the classes that the last task met only in the memory: the images labelled right, and all.

        That is once for their exemplars, and once for their test images, which the learner has never seen.
        """
        learner = self.learner
        if learner.offline or not isinstance(learner, Trained):
            return {}
        rows = learner.counts[-1][learner.memory_labels] == 0
        if not rows.any():
            return {}
        labels = learner.memory_labels[rows]
        unseen = self.test[np.isin(self.test.labels, [learner.classes[label] for label in labels.unique()])]
        right = int(self._hits(learner.scores(learner.memory_images[rows]), labels).sum())
        return {"exemplars": [right, len(labels)], "unseen": [sum(self._correct(unseen)), len(unseen)]}

    def diagnostics(self, first_task: list[int]) -> dict[str, Any]:
        """For each of the learner's other scores, the images that it gets right, by their class's first task."""
        arrival = torch.tensor(first_task) - 1
        totals: dict[str, Tensor] = {}
        for images, labels in self._chunks(self.test):
            for name, scores in self.learner.other_scores(images).items():
                total = totals.setdefault(name, torch.zeros(len(self.learner.counts), dtype=torch.long))
                total.index_add_(0, arrival, self._hits(scores, labels))
        others = {name: total.tolist() for name, total in totals.items()}
        noted = {"other_correct": others, "diverged": self.diverged, "correct_by_epoch": self.correct_by_epoch}
        noted["by_heart"] = self.learned_by_heart()
        return {name: value for name, value in noted.items() if value}

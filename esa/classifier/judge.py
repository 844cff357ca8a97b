"""A learner's scores for images, and how strange it finds them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.classifier.features import encoded
from esa.engine.learner import Learner
from esa.methods.slda import SLDA

SCORED_AT_ONCE = 512
RUNNER_UP = 0.5  # Beside the best class's fit. Between none of it and all of it, half did best on validation.


class Verdicts(NamedTuple):
    scores: Tensor
    fits: Tensor
    """Images × classes. With SLDA, the cosine to each class's mean, after whitening within classes."""
    distances: Tensor
    """To those means, likewise. Other methods have none, and give zeros."""
    claimed: Tensor
    """Images × dropped classes: whether the image looks more like that class than like any other."""


class Judge:
    def __init__(self, learner: Learner, dropped: Sequence[Tensor] = ()) -> None:
        """`dropped` gives the mean features of classes that the learner no longer has."""
        self.learner = learner
        self._bars, self._runner_up = torch.ones(len(learner.classes)), 1.0
        self.scale = 1.0
        """A usual score. SLDA's shrink as it learns, and in this unit a model's trials hold for the next one."""
        if isinstance(learner, SLDA):
            sizes = learner.counts.sum(0)[:, None]
            self._factor, self._centre = learner.factor(), learner.sums.sum(0) / sizes.sum()
            self._head = learner.solve(self._factor)
            means = self._whitened(torch.stack([*(learner.sums / sizes), *dropped]))
            self._means, self._dropped = means.split([len(sizes), len(dropped)])
            if len(sizes) > 1:  # The images of a class that lies far from the rest fit it more closely.
                self._bars, self._runner_up = self._means.norm(dim=1).sqrt().clamp_min(1e-6), RUNNER_UP
                self.scale = float(F.linear(learner.sums / sizes, *self._head).diagonal().mean().clamp_min(1e-6))

    def centred(self, features: Tensor) -> Tensor:
        return features - self._centre

    def _whitened(self, features: Tensor) -> Tensor:
        centred = self.centred(features) * self.learner.counts.sum().sqrt()
        return torch.linalg.solve_triangular(torch.from_numpy(self._factor[0]), centred, upper=True, left=False)

    def __call__(self, inputs: Tensor) -> Verdicts:
        """`inputs` are images, or their features."""
        return Verdicts(*map(torch.cat, zip(*map(self._judged, inputs.split(SCORED_AT_ONCE)), strict=True)))

    def _judged(self, inputs: Tensor) -> Verdicts:
        if not isinstance(self.learner, SLDA):
            scores = self.learner.scores(inputs)
            return Verdicts(scores, scores, torch.zeros_like(scores), torch.zeros(len(inputs), 0, dtype=torch.bool))
        features = encoded(self.learner, inputs).float()
        whitened = self._whitened(features)
        along, along_dropped = (whitened @ F.normalize(means).T for means in (self._means, self._dropped))
        # A dropped class's spread stays in the covariance, which would make its images look familiar.
        claimed = along_dropped > torch.maximum(self._dropped.norm(dim=1) / 2, along.amax(1, keepdim=True))
        lengths = whitened.norm(dim=1, keepdim=True).clamp_min(1e-6)
        fits = along / lengths if along.shape[1] > 1 else -lengths
        return Verdicts(F.linear(features, *self._head), fits, torch.cdist(whitened, self._means), claimed)

    def strangeness(self, verdicts: Verdicts, without: Tensor | None = None) -> Tensor:
        """Two measures for each image, perhaps as if it lacked the class in the column `without`.

        The misfit is high if the best class fits badly, or the second nearly as well, which tells look-alikes. The
        distance to the nearest class tells images from another world.
        """
        fits, distances = verdicts.fits, verdicts.distances
        if without is not None:
            fits = fits.scatter(1, without[:, None], -torch.inf)
            distances = distances.scatter(1, without[:, None], torch.inf)
        misfit = -fits[:, 0]
        if fits.shape[1] > 1:
            best, columns = fits.topk(2)
            misfit = (self._runner_up * best[:, 1] - best[:, 0]) / self._bars[columns[:, 0]]
        return torch.column_stack([misfit, distances.amin(1)])

"""A learner's scores for images, and how strange it finds them."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy.linalg import solve_triangular
from torch import Tensor
from torch.nn import functional as F

from esa.engine.learner import Learner
from esa.methods.slda import SLDA

SCORED_AT_ONCE = 512
FLAGGED = 0.05


def scores_of(learner: Learner, images: Tensor) -> Tensor:
    return torch.cat([learner.scores(batch) for batch in images.split(SCORED_AT_ONCE)])


def answers(learner: Learner, images: Tensor) -> list[str]:
    if not learner.classes or not len(images):
        return [""] * len(images)
    return [learner.classes[column] for column in scores_of(learner, images).argmax(1)]


class Judge:
    """With SLDA, an image is strange if it goes only a short way towards its best class's mean, and ends far off.

    Other methods have no covariance. With them it is strange if the best class hardly leads.
    """

    def __init__(self, learner: Learner, dropped: Mapping[str, Tensor] | None = None) -> None:
        """`dropped` gives the mean features of classes that the learner no longer has."""
        self.learner, self.dropped = learner, dropped or {}
        if isinstance(learner, SLDA):
            sizes = learner.counts.sum(0)[:, None]
            self._factor, self._centre = learner.factor(), learner.sums.sum(0) / sizes.sum()
            self._head = learner.head(self._factor)
            self._means = self._whitened(learner.sums / sizes)

    def _whitened(self, features: Tensor) -> Tensor:
        centred = (features - self._centre).numpy().T
        return torch.from_numpy(solve_triangular(self._factor[0], centred, trans="T", check_finite=False).T)

    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        scores, strangeness = zip(*map(self._judged, images.split(SCORED_AT_ONCE)), strict=True)
        return torch.cat(scores), torch.cat(strangeness)

    def _judged(self, images: Tensor) -> tuple[Tensor, Tensor]:
        if not isinstance(self.learner, SLDA):
            best = (scores := self.learner.scores(images)).topk(min(2, len(self.learner.classes))).values
            return scores, best[:, -1] - best[:, 0]
        features = self.learner.encode(images).float()
        scores, whitened = F.linear(features, *self._head), self._whitened(features)
        means = self._means[scores.argmax(1)]
        strangeness = -_way(whitened, means) / (whitened - means).norm(dim=1).clamp_min(1e-6)
        if len(self.learner.classes) == 1:
            strangeness = whitened.norm(dim=1)
        # A dropped class's spread stays in the covariance, which would make its images look familiar.
        for mean in self._whitened(torch.stack(list(self.dropped.values()))) if self.dropped else ():
            way = _way(whitened, mean[None])
            strangeness[(way > 0.5) & (way * mean.norm() > _way(whitened, means) * means.norm(dim=1))] = torch.inf
        return scores, strangeness


def _way(points: Tensor, means: Tensor) -> Tensor:
    """How far each point goes towards its mean: 0 at the centre, and 1 at the mean."""
    return (points * means).sum(1) / means.square().sum(1).clamp_min(1e-12)


def threshold(strangeness: Tensor) -> float:
    """The level that 5% of known classes' new images pass, from a sample of such images."""
    return float(np.quantile(strangeness.numpy(), 1 - FLAGGED, method="weibull"))

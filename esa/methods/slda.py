"""Streaming LDA: a closed-form head on fixed features. It keeps sums, and no images."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pydantic import Field
from scipy.linalg import LinAlgError, blas, cho_factor, cho_solve, lapack
from torch import Tensor
from torch.nn import functional as F

from esa.checks import PositiveCount
from esa.engine.ladders import THREES
from esa.engine.learner import Learner
from esa.engine.state import count_bytes
from esa.engine.stemmed import Stemmed
from esa.stems.patches import PatchStem
from esa.stems.stem import Stem

CHUNK = 2048


def with_task(
    learner: Learner,
    sums: Tensor,
    moment: Tensor,
    encode: Callable[[Tensor], Tensor],
    images: Tensor,
    labels: Tensor,
) -> tuple[Tensor, Tensor]:
    """Copies of the sums by class and of the packed sum of x xᵀ, with a task's features added."""
    sums, packed = F.pad(sums, (0, 0, 0, len(learner.classes) - len(sums))), moment.numpy().copy()
    for start in range(0, len(labels), CHUNK):
        features = encode(images[start : start + CHUNK]).float()
        sums.index_add_(0, labels[start : start + CHUNK], features)
        packed = lapack.ssfrk(*features.T.shape, 1, features.numpy().T, 1, packed, overwrite_c=True)
        learner.on_progress((start + len(features)) / len(labels))
    return sums, torch.from_numpy(packed)


class SLDA(Stemmed):
    name, title = "slda", "SLDA"
    citation = "Hayes and Kanan, 2020"
    look = "#AA4499", "H"
    search = {"shrinkage": THREES, "normalised": (False, True)}
    revision = 1

    class Settings(Stemmed.Settings):
        filters: PositiveCount = Field(160, le=1024)
        """The stem's filters. The covariance grows with their square."""
        mirror: bool = True
        """Add the features of each image's mirror image."""
        shrinkage: float = Field(0.03, ge=1e-4, allow_inf_nan=False)
        """The share of the mean variance that is added to every direction."""
        normalised: bool = True
        """Score by xᵀΣ⁻¹μ / √(μᵀΣ⁻¹μ). Otherwise by plain LDA, with equally likely classes."""

        def idle(self) -> dict[str, str]:
            replaced = dict.fromkeys(("filters", "mirror"), "a stem of its own, as slda_wide keeps beside weights")
            return super().idle() | (replaced if self.weights else {})

    settings: Settings
    keeps = ("sums", "moment")
    sums: Tensor
    """Each class's sum of features."""
    moment: Tensor
    """The sum of x xᵀ. It is symmetric, so LAPACK's rectangular packed form holds it in half the bytes."""
    _head: tuple[Tensor, Tensor] | None = None

    def own_stem(self) -> Stem:
        return PatchStem(
            self.image_shape, self.settings.filters, mirror=self.settings.mirror, upend=self.settings.align_objects
        )

    def start(self, images: Tensor) -> None:
        super().start(images)
        assert self.stem
        self.sums, self.moment = torch.zeros(0, self.stem.width), torch.zeros(math.comb(self.stem.width + 1, 2))

    def rebuild(self) -> None:
        super().rebuild()
        self._head = None

    def update(self, images: Tensor, labels: Tensor) -> None:
        if len(self.counts) == 1:
            self.start(images)
        self.sums, self.moment = with_task(self, self.sums, self.moment, self.encode, images, labels)
        self._head = None

    def solve(self, factor: Any = None) -> tuple[Tensor, Tensor]:
        """The weights and biases of the linear head."""
        sizes = self.counts.sum(0)[:, None]
        centre = self.sums.sum(0) / sizes.sum()
        means = self.sums / sizes - centre
        factor = factor or self.factor()
        weight = torch.from_numpy(cho_solve(factor, means.numpy().T, check_finite=False).T) * sizes.sum()
        squares = (weight * means).sum(1)
        if not self.settings.normalised:
            return weight, -weight @ centre - squares / 2
        weight = weight / squares.clamp_min(1e-12).sqrt()[:, None]
        return weight, -weight @ centre

    def factor(self, shrinkage: float = 0.0) -> Any:
        """The Cholesky factor of the shrunk scatter."""
        shrinkage = shrinkage or self.settings.shrinkage
        sizes, width = self.counts.sum(0)[:, None], self.sums.shape[1]
        # The scatter within classes. Only its upper triangle is filled or read.
        scatter = lapack.stfttr(width, self.moment.numpy())[0]
        energy = scatter.trace() / width
        scatter = blas.ssyrk(-1, (self.sums / sizes.sqrt()).numpy().T, 1, scatter, overwrite_c=True)
        # With one image per class there is no scatter, and the floor must outweigh the rounding errors.
        variance = max(scatter.trace() / width, 0.05 * energy, 1e-12)
        scatter[np.diag_indices(width)] += shrinkage * variance
        try:
            return cho_factor(scatter, overwrite_a=True, check_finite=False)
        except LinAlgError:  # Few images that are much alike leave rounding errors larger than the shrinkage.
            if shrinkage > 1:
                raise
            return self.factor(10 * shrinkage)

    def head(self, factor: Any = None) -> tuple[Tensor, Tensor]:
        """Solved once for each update."""
        self._head = self._head or self.solve(factor)
        return self._head

    def scores(self, images: Tensor) -> Tensor:
        return F.linear(self.encode(images).float(), *self.head())

    def diagnostics(self) -> dict[str, Any]:
        images = count_bytes(self.state()) // math.prod(self.image_shape)
        return {"features": self.sums.shape[1], "bytes_in_images": images}

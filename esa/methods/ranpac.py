"""RanPAC: ridge regression on a random expansion of fixed features. It keeps sums, and no images."""

from typing import Any

import numpy as np
import torch
from pydantic import Field
from scipy.linalg import cho_factor, cho_solve, lapack
from torch import Tensor
from torch.nn import functional as F

from esa.checks import Positive, PositiveCount, added
from esa.engine.ladders import THREES
from esa.engine.stemmed import Stemmed
from esa.hardware import has_bfloat16
from esa.methods.slda import with_task
from esa.stems.patches import PatchStem
from esa.stems.stem import Stem
from esa.streams import generator, seeded


class RanPAC(Stemmed):
    name, title = "ranpac", "RanPAC"
    citation = "McDonnell et al., 2023"
    look = "#661100", "d"
    search = {"normalised": (False, True), "ridge": THREES}
    revision = 1

    class Settings(Stemmed.Settings):
        filters: PositiveCount = Field(160, le=1024)
        """The stem's filters."""
        mirror: bool = True
        """Add the features of each image's mirror image."""
        expansion: float = Field(3.5, ge=0.1, le=16)
        """The random units for each of the stem's features. With the usual stem, that makes about 10,000."""
        ridge: Positive = 0.03
        """λ, as a share of the mean of the Gram matrix's diagonal."""
        balanced: bool = False
        """Divide each class's targets by its size. That overshoots, and tiny classes then win too often."""
        normalised: bool = added(False)
        """Divide each class's output by the root of its sum over the class's own images, as SLDA does."""

    settings: Settings
    keeps = ("projection", "sums", "gram")
    projection: Tensor
    sums: Tensor
    """Each class's sum of expanded features: Yᵀ H, for one-hot Y."""
    gram: Tensor
    """Hᵀ H, in LAPACK's packed form."""
    _weight: Tensor | None = None

    def own_stem(self) -> Stem:
        return PatchStem(
            self.image_shape, self.settings.filters, mirror=self.settings.mirror, upend=self.settings.align_objects
        )

    def start(self, images: Tensor) -> None:
        super().start(images)
        assert self.stem
        units = round(self.settings.expansion * self.stem.width)
        with seeded(self.seed, "projection"):
            self.projection = torch.randn(self.stem.width, units, generator=generator()).bfloat16()
        self.sums, self.gram = torch.zeros(0, units), torch.zeros(units * (units + 1) // 2)

    def rebuild(self) -> None:
        super().rebuild()
        self._weight = None

    def expand(self, images: Tensor) -> Tensor:
        dtype = torch.bfloat16 if has_bfloat16(self.projection.device) else torch.float32
        return (self.encode(images).to(dtype) @ self.projection.to(dtype)).relu().float()

    def update(self, images: Tensor, labels: Tensor) -> None:
        if len(self.counts) == 1:
            self.start(images)
        self.sums, self.gram = with_task(self, self.sums, self.gram, self.expand, images, labels)
        self._weight = None

    def solve(self) -> Tensor:
        """Classes × units."""
        # The units share a large mean, so with a small ridge single precision is not enough.
        precision = np.float32 if self.settings.ridge >= 0.003 else np.float64
        gram: Any = lapack.stfttr(self.sums.shape[1], self.gram.numpy())[0].astype(precision, copy=False)
        gram[np.diag_indices_from(gram)] += self.settings.ridge * max(gram.diagonal().mean(), 1e-12)
        targets = self.sums / self.counts.sum(0)[:, None] if self.settings.balanced else self.sums
        factor = cho_factor(gram, overwrite_a=True, check_finite=False)
        weight = torch.from_numpy(cho_solve(factor, targets.numpy().T, check_finite=False).T).float()
        if not self.settings.normalised:
            return weight
        return weight / (weight * targets).sum(1, keepdim=True).clamp_min(1e-12).sqrt()

    def scores(self, images: Tensor) -> Tensor:
        if self._weight is None:
            self._weight = self.solve()
        return F.linear(self.expand(images), self._weight)

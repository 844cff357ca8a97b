"""Streaming LDA in about a byte for each pair of features, a quarter of what SLDA takes."""

import math

import numpy as np
import torch
from scipy.linalg import cho_solve, lapack
from torch import Tensor, nn
from torch.nn import functional as F

CHUNK = 4096
LAPACK_BLOCK = 128
PRECISE_ROWS = 1 / 32  # The factor's first rows hold the strongest directions, and a byte is too coarse for them.
LEAST_SCATTER = 0.05  # As a share of the ridge and the scatter together. One image per class has none.


class CompactLDA(nn.Module):
    """Keeps the class means and a triangle R, where RᵀR is the scatter within classes plus a ridge.

    Rounding the scatter itself could make it indefinite. RᵀR cannot be, however coarsely R is rounded.
    """

    sizes: Tensor
    means: Tensor
    diagonal: Tensor
    precise: Tensor
    coarse: Tensor
    steps: Tensor

    def __init__(self, width: int, ridge: float, classes: int = 0) -> None:
        super().__init__()
        self.ridge, precise = ridge, int(PRECISE_ROWS * width)
        self.register_buffer("sizes", torch.zeros(classes))
        self.register_buffer("means", torch.zeros(classes, width, dtype=torch.half))
        self.register_buffer("diagonal", torch.full((width,), math.sqrt(ridge)))
        self.register_buffer("precise", torch.zeros(precise, width, dtype=torch.half))
        self.register_buffer("coarse", torch.zeros(math.comb(width - precise, 2), dtype=torch.int8))
        self.register_buffer("steps", torch.ones(width - precise, 1))
        self._solved: tuple[Tensor, Tensor] | None = None

    def add(self, features: Tensor, labels: Tensor, classes: int) -> None:
        novel = classes - len(self.sizes)
        sizes, means = F.pad(self.sizes, (0, novel)), F.pad(self.means.float(), (0, 0, 0, novel))
        factor = self.factor()
        for rows, own in zip(features.split(CHUNK), labels.split(CHUNK), strict=True):
            added = own.bincount(minlength=classes)
            their_means = torch.zeros_like(means).index_add_(0, own, rows.float()) / added.clamp_min(1)[:, None]
            sizes = sizes + added
            old_share = (1 - added / sizes.clamp_min(1))[:, None]
            # Measured from this point, the rows also add the scatter between a class's old images and its new ones.
            deviations = np.asfortranarray(rows - their_means.lerp(means, old_share.sqrt())[own])
            block = min(LAPACK_BLOCK, len(factor))
            factor = lapack.stpqrt(0, block, factor, deviations, overwrite_a=True, overwrite_b=True)[0]
            means = their_means.lerp(means, old_share)
        self.sizes, self.means, self._solved = sizes, means.half(), None
        self._round(torch.from_numpy(factor))

    def _round(self, factor: Tensor) -> None:
        first = len(self.precise)
        self.diagonal = factor.diagonal().clone()
        self.precise = factor.fill_diagonal_(0)[:first].half().contiguous()
        rest = factor[first:, first:]
        self.steps = torch.maximum(rest.amax(1), -rest.amin(1)).clamp_min(1e-9)[:, None] / 127
        columns = rest.div_(self.steps).round_().T
        self.coarse = torch.cat([column[:at].to(torch.int8) for at, column in enumerate(columns)])

    def factor(self) -> np.ndarray:
        """R, in float32 and in LAPACK's order."""
        first, width = self.precise.shape
        factor = torch.zeros(width, width).T
        rest = factor[first:, first:]
        for column, values in zip(rest.T, self.coarse.split(list(range(len(rest)))), strict=True):
            column[: len(values)] = values
        rest.mul_(self.steps)
        factor[:first] = self.precise
        factor.diagonal().copy_(self.diagonal)
        return factor.numpy()

    def solve(self) -> tuple[Tensor, Tensor]:
        """Weights and biases under which each class's score has a standard deviation of 1 within classes."""
        centre = self.sizes @ self.means.float() / self.sizes.sum()
        means = self.means.float() - centre
        weight = torch.from_numpy(cho_solve((self.factor(), False), means.numpy().T, check_finite=False).T)
        with_ridge = (weight * means).sum(1)
        scatter = torch.maximum(with_ridge - self.ridge * weight.square().sum(1), LEAST_SCATTER * with_ridge)
        weight = weight * (scatter / self.sizes.sum()).clamp_min(1e-20).rsqrt()[:, None]
        return weight, -weight @ centre

    def forward(self, features: Tensor) -> Tensor:
        self._solved = self._solved or self.solve()
        return F.linear(features.float(), *self._solved)

"""The two-layer stem, made to say more in fewer features, since a covariance grows with their square."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.stems.two_layers import TwoLayerStem

REVISION = 1
PADDING = 2
# For each layer: the regions along a side, their width as a share of it, and one in how many filters keeps a sign.
FIRST, SECOND = (3, 0.42, 2), (2, 0.67, 8)
SOFTNESS = 0.4  # A region's standard deviation, as a share of its width.


@cache
def _soft_regions(side: int, count: int, width: float) -> Tensor:
    """Regions × places: Gaussian weights, under which a small shift of the image changes little."""
    places, centres = (torch.arange(side) + 0.5) / side, torch.linspace(width / 2, 1 - width / 2, count)[:, None]
    weights = (-(((places - centres) / (SOFTNESS * width)) ** 2) / 2).softmax(1)
    return torch.kron(weights, weights)


def _folded(maps: Tensor, count: int, width: float, signed: int) -> Tensor:
    """The sum of each filter's two signs, and their difference for only a few, because it tells far less."""
    pooled = (_soft_regions(maps.shape[1], count, width).to(maps) @ maps.flatten(1, 2)).float().sqrt()
    positive, negative = (pooled / pooled.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)).chunk(2, 2)
    return torch.cat([positive + negative, (positive - negative)[..., : positive.shape[2] // signed]], 2).flatten(1)


class FoldedStem(TwoLayerStem):
    squeezed, second_filters = 24, 8

    def width_for(self, filters: int) -> int:
        layers = (filters, FIRST), (self.second_filters * filters, SECOND)
        return sum(count**2 * (size + size // signed) for size, (count, _, signed) in layers)

    @property
    def variant(self) -> str:
        return f"folded {REVISION} {super().variant}"

    def _pixels(self, images: Tensor) -> Tensor:
        pixels = super()._pixels(images).permute(0, 3, 1, 2)
        return F.pad(pixels, (PADDING,) * 4, "reflect").permute(0, 2, 3, 1)

    def _summary(self, first: Tensor, second: Tensor) -> Tensor:
        return torch.cat([_folded(first, *FIRST), _folded(second, *SECOND)], 1)

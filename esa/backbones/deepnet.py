"""The network of the `deep` recipe: shallow, wide and quick to train, after Jordan (2024)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from esa.backbones.layers import BatchNorm
from esa.backbones.winograd import convolve

WIDTHS = 32, 128, 256
FEATURE_SCALE = 0.25
NOISE = 5e-4  # Added to each variance, so that whitening does not blow up a direction that holds only noise.


def _cosines(size: int) -> Tensor:
    """The discrete cosine transform, with a row for each frequency."""
    steps = torch.arange(size)
    return F.normalize(torch.cos(torch.pi / size * torch.outer(steps, steps + 0.5)))


class Whitening(nn.Module):
    """Each 2×2 patch in a cosine basis, standardised, with both signs.

    In photographs that basis is all but the principal components, so nothing has to be fitted ahead.
    """

    filters: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        basis = torch.kron(_cosines(channels), torch.kron(_cosines(2), _cosines(2))).view(-1, channels, 2, 2)
        self.register_buffer("filters", basis, persistent=False)
        self.standardise = BatchNorm(len(basis), eps=NOISE, momentum=0.3, affine=False)

    def forward(self, images: Tensor) -> Tensor:
        white = self.standardise(F.conv2d(images, self.filters))
        return F.gelu(torch.cat([white, -white], 1))


class Conv(nn.Conv2d):
    """A padded 3×3 convolution without a bias."""

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, *x.shape[2:])


class PooledConv(nn.Conv2d):
    """The same under a max-pool. It skips the odd last row and column, which the pool would drop."""

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        pool = min(2, height, width)
        return F.max_pool2d(convolve(x, self.weight, height - height % pool, width - width % pool), pool)


class Strongest(nn.Module):
    """Each channel's largest response."""

    def forward(self, x: Tensor) -> Tensor:
        return FEATURE_SCALE * F.max_pool2d(x, x.shape[2:])


def _activated(conv: nn.Conv2d) -> list[nn.Module]:
    """The convolution starts by passing its input on, and BatchNorm learns only a shift."""
    nn.init.dirac_(conv.weight[: conv.in_channels])
    norm = BatchNorm(conv.out_channels, momentum=0.3)
    norm.weight.requires_grad_(False)
    return [conv, norm, nn.GELU()]


def layers(channels: int) -> list[nn.Module]:
    built: list[nn.Module] = [Whitening(channels)]
    for inputs, outputs in pairwise((8 * channels, *WIDTHS)):
        built += _activated(PooledConv(inputs, outputs, 3, bias=False))
        built += _activated(Conv(outputs, outputs, 3, padding=1, bias=False))
    return built

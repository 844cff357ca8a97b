"""3×3 convolution of a small map with a third to a fifth of the multiplications (Lavin and Gray, 2016).

A convolution multiplies two polynomials. So evaluate both at a few points, multiply the values, and interpolate.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

LARGEST_SIDE = 7  # The rounding error grows quickly with the side. Here it is 0.002%.


def _powers(points: int, terms: int) -> np.ndarray:
    """The Vandermonde matrix of points spread evenly over the projective line, which keeps it well conditioned."""
    angles, degrees = np.pi * np.arange(points)[:, None] / points, np.arange(terms)
    return np.sin(angles) ** degrees * np.cos(angles) ** degrees[::-1]


def _along_a_side(inputs: int, outputs: int) -> tuple[np.ndarray, ...]:
    points = outputs + 2
    without_padding = np.linalg.inv(_powers(points, points)).T[:, 1 : inputs + 1]
    return without_padding, _powers(points, 3), _powers(points, outputs).T


@cache
def _transforms(inputs: tuple[int, int], outputs: tuple[int, int]) -> list[np.ndarray]:
    """The matrices that take a map to the points, a filter to the points, and their product back."""
    down, across = map(_along_a_side, inputs, outputs)
    return [np.kron(*pair).astype(np.float32) for pair in zip(down, across, strict=True)]


def _pays(maps: Tensor) -> bool:
    """It is for float32 on a processor: bfloat16 is too coarse for it, and a GPU picks its own algorithm."""
    plain = maps.is_cpu and maps.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return plain and not torch.compiler.is_exporting() and max(maps.shape[2:]) <= LARGEST_SIDE


def convolve(maps: Tensor, filters: Tensor, height: int, width: int) -> Tensor:
    """The first rows and columns of the convolution with a padding of one."""
    count, channels, rows, columns = maps.shape
    if not _pays(maps):
        if (height, width) == (rows, columns):
            return F.conv2d(maps, filters, padding=1)
        return F.conv2d(F.pad(maps, (1, 1 + width - columns, 1, 1 + height - rows)), filters)
    of_maps, of_filters, back = map(torch.from_numpy, _transforms((rows, columns), (height, width)))
    maps_at_points = of_maps.expand(count, -1, -1).bmm(maps.flatten(2).mT).transpose(0, 1)
    filters_at_points = (of_filters @ filters.permute(2, 3, 1, 0).reshape(9, -1)).view(-1, channels, len(filters))
    products = maps_at_points.bmm(filters_at_points).transpose(0, 1)
    return back.expand(count, -1, -1).bmm(products).mT.unflatten(2, (height, width))

"""Rainbow Memory's twelve perturbations. Each depends only on the image, so its features can be cached."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F


def _uniform(images: Tensor, which: int) -> Tensor:
    """A number in [0, 1) for each image, decided by its pixels."""
    return (images.sum((1, 2, 3)) * (7919 + 104729 * which) % 1009) / 1009


def _cutout(images: Tensor, size: int) -> Tensor:
    def inside(side: int, which: int) -> Tensor:
        return (torch.arange(side) - side * _uniform(images, which)[:, None]).abs() < size * side / 64

    rows, columns = inside(images.shape[2], size), inside(images.shape[3], size + 1)
    return images.masked_fill((rows[:, :, None] & columns[:, None])[:, None], 0)


def _rotated(images: Tensor, most_degrees: int) -> Tensor:
    angle = (2 * _uniform(images, most_degrees) - 1) * math.radians(most_degrees)
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    turn = torch.stack([cos, -sin, zero, sin, cos, zero], 1).view(-1, 2, 3)
    grid = F.affine_grid(turn, list(images.shape), align_corners=False)
    return F.grid_sample(images.float(), grid, mode="nearest", align_corners=False).byte()


def perturbations(images: Tensor) -> Iterator[Tensor]:
    for size in (8, 16, 24, 32):  # For a side of 32 pixels, and in proportion for others.
        yield _cutout(images, size)
    yield images.flip(3)
    yield images.flip(2)
    yield _rotated(images, 45)
    yield _rotated(images, 90)
    yield 255 - images
    for threshold in (128, 64, 32):
        yield torch.where(images >= threshold, 255 - images, images)

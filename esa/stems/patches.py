"""The patch stem: filters drawn from the first task's images, then fixed. It uses no outside data.

It follows the single-layer networks of Coates, Ng and Lee (2011).
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.hardware import has_bfloat16
from esa.stems.stem import Stem

REVISION = 1
SIDE = 5
CELLS = 4  # Along each side. A region is 2 × 2 cells, so neighbouring regions overlap by half.
THRESHOLD = 0.5
WHITENING_EPSILON = 1e-3
FILTER_IMAGES = 500
STATISTICS_IMAGES = 1000


def _patches_by_cell(pixels: Tensor) -> Tensor:
    """A view of every patch, grouped into a grid of equal cells. A margin that does not fill a cell is left out.

    Multiplying these by the filters is faster than a convolution over so few channels.
    """
    patches = pixels.contiguous().unfold(1, SIDE, 1).unfold(2, SIDE, 1).permute(0, 1, 2, 4, 5, 3)
    for axis in (2, 1):
        size, margin = divmod(patches.shape[axis], CELLS)
        patches = patches.narrow(axis, margin // 2, CELLS * size).unflatten(axis, (CELLS, size))
    return patches.transpose(2, 3)


class PatchStem(Stem):
    """Standardised features: 2 signs × 9 regions for each filter."""

    filters: Tensor
    offsets: Tensor
    mean: Tensor
    deviation: Tensor
    directions: Tensor
    damping: Tensor

    def __init__(
        self, shape: Sequence[int], filters: int = 160, damped: int = 64, mirror: bool = True, upend: bool = False
    ) -> None:
        super().__init__()
        self.width, self.mirror, self.upend = filters * 18, mirror, upend
        self.register_buffer("filters", torch.zeros(filters, shape[0], SIDE, SIDE))
        self.register_buffer("offsets", torch.zeros(filters))
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("deviation", torch.ones(self.width))
        self.register_buffer("directions", torch.zeros(damped, self.width))
        self.register_buffer("damping", torch.zeros(damped))

    @property
    def variant(self) -> str:
        device = self.filters.device
        variant = f"patches {REVISION} {device.type} {has_bfloat16(device)} {self.mirror} {len(self.damping)}"
        return variant + " upended" * self.upend

    def fit(self, images: Tensor) -> None:
        sample = images[torch.randperm(len(images))[:STATISTICS_IMAGES]]
        self._draw_filters(sample[:FILTER_IMAGES])
        self._measure(self._both_ways_up(self.responses, sample).cpu().double())

    def _draw_filters(self, images: Tensor) -> None:
        """Whitened patches of unit length, folded with the whitening into one convolution."""
        patches = F.unfold(images.double() / 255, SIDE).transpose(1, 2).flatten(0, 1)
        mean = patches.mean(0)
        patches -= mean
        variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
        whiten = axes * (variances.clamp_min(0) + WHITENING_EPSILON).rsqrt() @ axes.T
        filters = F.normalize(patches[torch.randint(len(patches), (len(self.filters),))] @ whiten) @ whiten
        # For inputs of pixel − 128, which bfloat16 holds exactly.
        self.filters.copy_((filters / 255).view_as(self.filters))
        self.offsets.copy_(filters @ (128 / 255 - mean))

    def _measure(self, responses: Tensor) -> None:
        """Standardise, and shrink the strongest directions, which otherwise set a crawling pace for SGD."""
        count = len(responses)
        centred = responses - responses.mean(0)
        # One imagined sample of typical spread keeps a tiny first task from giving a deviation of 0.
        deviation = ((centred.square().sum(0) + 1 / self.width) / (count + 1)).sqrt()
        centred /= deviation
        energies, mixtures = torch.linalg.eigh(centred @ centred.T)
        energies, mixtures = energies.flip(0).clamp_min(1e-6), mixtures.flip(1)
        damped = min(len(self.damping), count // 4)
        self.directions[:damped] = F.normalize(mixtures[:, :damped].T @ centred).float()
        self.damping[:damped] = (1 - (energies[damped] / energies[:damped]).sqrt()).float()
        spread = (energies.clamp_max(energies[damped]).sum() / centred.numel()).sqrt().clamp_min(0.1)
        self.mean.copy_(responses.mean(0))
        self.deviation.copy_(deviation * spread)

    def responses(self, images: Tensor) -> Tensor:
        """Pooled filter responses, with `mirror` summed over each image and its mirror image."""
        device = self.filters.device
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        # A mirrored filter on the image responds as the filter does on the mirror image.
        banks = [self.filters, self.filters.flip(3)] if self.mirror else [self.filters]
        filters = torch.cat(banks).permute(2, 3, 1, 0).flatten(0, 2).to(dtype)
        # max(z − t, 0) = max(z, t) − t, so the offsets and thresholds can wait until after the pooling.
        high, low = ((sign * THRESHOLD - self.offsets.repeat(len(banks))).to(dtype).float() for sign in (1, -1))
        pixels = images.permute(0, 2, 3, 1).to(device, dtype) - 128
        pooled = []
        # One image at a time keeps its maps in the processor's cache.
        for patches in _patches_by_cell(pixels).split(1 if device.type == "cpu" else 256):
            maps = (patches.reshape(-1, len(filters)) @ filters).float()
            maps = maps.view(len(patches), CELLS, CELLS, -1, len(high))
            above = maps.clamp_min(high).mean(3) - high
            pooled.append(torch.stack([above, low - maps.clamp_max_(low).mean(3)], 1))
        cells = torch.cat(pooled).clamp_min_(0)
        regions = (cells[:, :, 1:] + cells[:, :, :-1]) / 2
        regions = ((regions[:, :, :, 1:] + regions[:, :, :, :-1]) / 2).sqrt().permute(0, 1, 4, 2, 3)
        if not self.mirror:
            return F.normalize(regions.flatten(1))
        plain, mirrored = regions.chunk(2, 2)
        return F.normalize(plain.flatten(1)) + F.normalize(mirrored.flip(4).flatten(1))

    def forward(self, images: Tensor) -> Tensor:
        # Float64 on the CPU, so that an image's features do not depend on its companions in a batch.
        features = ((self._both_ways_up(self.responses, images) - self.mean) / self.deviation).cpu().double()
        directions, damping = self.directions.cpu().double(), self.damping.cpu().double()
        return (features - (features @ directions.T * damping) @ directions).float().bfloat16()

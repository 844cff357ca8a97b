"""The patch stem: filters drawn from the first task's images, then fixed. It uses no outside data.

It follows the single-layer networks of Coates, Ng and Lee (2011).
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from esa.hardware import has_bfloat16

REVISION = 1
SIDE = 5
THRESHOLD = 0.5
WHITENING_EPSILON = 1e-3
FILTER_IMAGES = 500
STATISTICS_IMAGES = 1000


class PatchStem(nn.Module):
    """Images as bytes in, standardised bfloat16 features out: 2 signs × 9 regions for each filter."""

    filters: Tensor
    offsets: Tensor
    mean: Tensor
    deviation: Tensor
    directions: Tensor
    damping: Tensor

    def __init__(self, shape: Sequence[int], filters: int = 160, damped: int = 64) -> None:
        super().__init__()
        self.width = filters * 18
        self.register_buffer("filters", torch.zeros(filters, shape[0], SIDE, SIDE))
        self.register_buffer("offsets", torch.zeros(filters))
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("deviation", torch.ones(self.width))
        self.register_buffer("directions", torch.zeros(damped, self.width))
        self.register_buffer("damping", torch.zeros(damped))

    @property
    def variant(self) -> str:
        """What, besides the buffers, decides the features."""
        return f"patches {REVISION} {self.filters.device.type} {has_bfloat16(self.filters.device)}"

    def fit(self, images: Tensor) -> None:
        sample = images[torch.randperm(len(images))[:STATISTICS_IMAGES]]
        self._draw_filters(sample[:FILTER_IMAGES])
        self._measure(self.responses(sample).cpu().double())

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
        """Pooled filter responses, summed over each image and its mirror image."""
        device = self.filters.device
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        filters = self.filters.to(dtype).contiguous(memory_format=torch.channels_last)
        offsets = self.offsets.to(dtype)
        both = torch.stack([images, images.flip(3)], 1).flatten(0, 1).to(device, dtype) - 128
        # MPS cannot pool adaptively where the sides do not divide.
        rows, columns = ((side - SIDE + 1) // 4 for side in images.shape[2:])
        cells = []
        # One image at a time keeps its maps in the processor's cache.
        for chunk in both.contiguous(memory_format=torch.channels_last).split(2 if device.type == "cpu" else 512):
            maps = F.conv2d(chunk, filters, offsets)[..., : 4 * rows, : 4 * columns]
            above, below = (maps - THRESHOLD).relu_(), maps.add_(THRESHOLD).clamp_max_(0)
            cells.append(torch.cat([F.adaptive_avg_pool2d(above, 4), -F.adaptive_avg_pool2d(below, 4)], 1))
        regions = F.avg_pool2d(torch.cat(cells).float(), 2, stride=1).sqrt().flatten(1)
        return F.normalize(regions).unflatten(0, (-1, 2)).sum(1)

    def forward(self, images: Tensor) -> Tensor:
        # Float64 on the CPU, so that an image's features do not depend on its companions in a batch.
        features = ((self.responses(images) - self.mean) / self.deviation).cpu().double()
        directions, damping = self.directions.cpu().double(), self.damping.cpu().double()
        return (features - (features @ directions.T * damping) @ directions).float().bfloat16()

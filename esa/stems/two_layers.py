"""Two layers of k-means filters, learned without labels from the first task's images, then fixed.

It follows Coates and Ng (2012), and uses no outside data.
"""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from esa.hardware import has_bfloat16
from esa.stems.stem import Stem

REVISION = 1
SIDE = 32
THRESHOLD = 0.2
CHANNELS = 32  # The first layer is squeezed to its strongest directions before the second.
FIT_IMAGES = 500
FIT_PATCHES = 50_000
KMEANS_ROUNDS = 5
SECOND_FILTERS = 5  # For each filter of the first layer.


def _patches(maps: Tensor, side: int) -> Tensor:
    """Count × height × width × channels, with each place's patch in place of its channels."""
    return maps.unfold(1, side, 1).unfold(2, side, 1).permute(0, 1, 2, 4, 5, 3).flatten(3)


def _pool(maps: Tensor, window: int, stride: int) -> Tensor:
    return F.avg_pool2d(maps.permute(0, 3, 1, 2), window, stride).permute(0, 2, 3, 1)


@cache
def _squares(side: int, window: int, stride: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    places = torch.arange(side, device=device)
    starts = places[: side - window + 1 : stride, None]
    inside = ((starts <= places) & (places < starts + window)).to(dtype)
    return torch.kron(inside, inside)


def _regions(maps: Tensor, window: int, stride: int) -> Tensor:
    """Means over overlapping squares, as one product, which is far faster than pooling with large windows."""
    return (
        _squares(maps.shape[1], window, stride, maps.dtype, maps.device) @ maps.flatten(1, 2)
    ).float() / window**2


def _axes(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rows' mean, and their principal variances and axes, largest last."""
    mean = rows.mean(0)
    variances, axes = torch.linalg.eigh(((rows - mean).T @ (rows - mean)).double() / len(rows))
    return mean, variances.clamp_min(0).float(), axes.float()


def _kmeans(rows: Tensor, count: int) -> Tensor:
    """Spherical k-means in which a row may match a centre or its negative, as the filters' two signs do."""
    centres = F.normalize(rows[torch.randint(len(rows), (count,))])
    for _ in range(KMEANS_ROUNDS):
        nearest = torch.cat([(chunk @ centres.T).abs_().argmax(1) for chunk in rows.split(1024)])
        matches = (rows * centres[nearest]).sum(1, keepdim=True)
        centres = F.normalize(centres.index_add(0, nearest, rows * matches))
    return centres


class _Affine(nn.Module):
    weight: Tensor
    centre: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(inputs, outputs, dtype=torch.bfloat16))
        self.register_buffer("centre", torch.zeros(inputs, dtype=torch.bfloat16))

    def forward(self, maps: Tensor) -> Tensor:
        return (maps - self.centre) @ self.weight.to(maps.dtype)


class _Filters(_Affine):
    """Each filter's responses beyond the threshold, the positive ones and the negative ones."""

    def fit(self, patches: Tensor, floor: float, relative_floor: float) -> None:
        rows = patches.flatten(0, 2)
        rows = rows[torch.randperm(len(rows))[:FIT_PATCHES]].cpu().float()
        mean, variances, axes = _axes(rows)
        whiten = axes * (variances + floor + relative_floor * variances.mean()).rsqrt()
        self.centre.copy_(mean)
        self.weight.copy_(whiten @ _kmeans((rows - mean) @ whiten, self.weight.shape[1]).T)

    def forward(self, maps: Tensor) -> Tensor:
        beyond = F.softshrink(super().forward(maps), THRESHOLD)
        return torch.cat([beyond, -beyond], 3).relu_()


class TwoLayerStem(Stem):
    """Both layers' pooled responses side by side: 2 signs × 9 regions, then 2 signs × 4 regions, per filter."""

    mean: Tensor
    deviation: Tensor
    squeezed, second_filters = CHANNELS, SECOND_FILTERS

    def __init__(self, channels: int, filters: int, mirror: bool = True, upend: bool = False) -> None:
        super().__init__()
        self.mirror, self.upend, self.width = mirror, upend, self.width_for(filters)
        self.first = _Filters(25 * channels, filters)
        self.squeeze = _Affine(2 * filters, min(self.squeezed, 2 * filters))
        self.second = _Filters(4 * min(self.squeezed, 2 * filters), self.second_filters * filters)
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("deviation", torch.ones(self.width))

    def width_for(self, filters: int) -> int:
        return filters * (18 + 8 * self.second_filters)

    @property
    def variant(self) -> str:
        device = self.mean.device
        return f"two layers {REVISION} {self.mirror} {device.type} {has_bfloat16(device)}" + " upended" * self.upend

    def fit(self, images: Tensor) -> None:
        sample = images[torch.randperm(len(images))[:FIT_IMAGES]]
        patches = _patches(self._pixels(sample), 5)
        self.first.fit(patches, floor=3e-4, relative_floor=0)
        pooled = torch.cat([self._pooled(self.first(chunk)) for chunk in patches.split(8)])
        mean, _, axes = _axes(pooled.flatten(0, 2).cpu().float())
        self.squeeze.centre.copy_(mean)
        self.squeeze.weight.copy_(axes[:, -self.squeeze.weight.shape[1] :])
        self.second.fit(_patches(self.squeeze(pooled), 2), floor=1e-6, relative_floor=0.02)
        variances, mean = torch.var_mean(self._both_ways_up(self._responses, sample), 0, correction=0)
        self.mean.copy_(mean)
        # A floor, so that a filter which the first task hardly stirs does not drown the rest later.
        self.deviation.copy_((variances + 0.1 * variances.mean() + 1e-3 / self.width).sqrt())

    def _pixels(self, images: Tensor) -> Tensor:
        device = self.mean.device
        pixels = F.interpolate(images.to(device) / 256 - 0.5, (SIDE, SIDE), mode="bilinear", antialias=True)
        return pixels.permute(0, 2, 3, 1).to(torch.bfloat16 if has_bfloat16(device) else torch.float32)

    def _pooled(self, maps: Tensor) -> Tensor:
        return _pool(maps, 4, 2).sqrt()

    def _both_layers(self, pixels: Tensor) -> Tensor:
        first = self.first(_patches(pixels, 5))
        second = self.second(_patches(self.squeeze(self._pooled(first)), 2))
        return self._summary(first, second)

    def _summary(self, first: Tensor, second: Tensor) -> Tensor:
        layers = _regions(first, 14, 7), _regions(second, 8, 4)
        return torch.cat([F.normalize(layer.sqrt().flatten(1)) for layer in layers], 1)

    def _responses(self, images: Tensor) -> Tensor:
        # One image at a time keeps its maps in the processor's cache, and its features apart from its companions'.
        chunks = self._pixels(images).split(1 if self.mean.device.type == "cpu" else 128)
        if not self.mirror:
            return torch.cat([self._both_layers(chunk) for chunk in chunks])
        return torch.cat([self._both_layers(chunk) + self._both_layers(chunk.flip(2)) for chunk in chunks])

    def forward(self, images: Tensor) -> Tensor:
        return ((self._both_ways_up(self._responses, images) - self.mean) / self.deviation).cpu().bfloat16()

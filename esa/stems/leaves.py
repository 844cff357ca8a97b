"""What a stem is fitted on, where the first images may show too little to take filters from."""

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.streams import generator

SIDE = 32
FEWEST_WITH_DETAIL = 20
LEAST_DETAIL = 3  # Grey levels between neighbouring pixels.
DRAWN = 200
DISCS = 60


def with_detail(images: Tensor) -> Tensor:
    """The images that have edges of their own. If those are few, drawn images take their place."""
    small = torch.cat([F.adaptive_avg_pool2d(chunk.float(), SIDE).mean(1) for chunk in images.split(256)])
    detailed = torch.ones(len(images), dtype=torch.bool)
    for each in (small, small - small.mean(0)):  # What all of them share, such as a fixed view, counts only once.
        detailed &= each.diff().square().mean((1, 2)).sqrt() >= LEAST_DETAIL
    return images[detailed] if detailed.sum() >= FEWEST_WITH_DETAIL else leaves(list(images.shape[2:]))


def leaves(size: list[int]) -> Tensor:
    """Discs of every size, laid over each other. Such "dead leaves" have the edges and colours of photographs."""

    def uniform(bands: int = 1) -> Tensor:
        return torch.rand(DRAWN, bands, 1, 1, generator=generator())

    places, canvas = torch.linspace(0, 1, SIDE), uniform().expand(DRAWN, 3, SIDE, SIDE)
    for disc in range(DISCS):
        x, y = places - uniform(), places[:, None] - uniform()
        colour = uniform() + (uniform(3) - 0.5) * uniform() + (uniform() - 0.5) * x + (uniform() - 0.5) * y
        inside = (uniform() / (disc + 1)).sqrt() / 2 - torch.hypot(x, y)
        canvas = canvas.lerp(colour, (SIDE * inside / 2 + 0.5).clamp(0, 1))
    canvas = F.interpolate(0.5 + (canvas - 0.5) * (0.3 + 0.7 * uniform()), size, mode="bilinear")
    return (255 * canvas.clamp(0, 1)).round().byte()

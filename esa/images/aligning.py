"""One pose for an object that has no up, such as a cell, a seed or a shell on a plain background.

It is written in torch, so that an exported model can take it along.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

OVERSAMPLING = 4
"""`align` takes an image with this many times the side that it returns."""
REACH = 3.2  # The crop, in standard deviations of the object's extent.
MOST_STRETCH = 2  # A thin object is widened, to use the pixels, but by no more than this.


def align(image: Tensor, aspect: Tensor) -> Tensor:
    """The object cropped, with its long axis upright and its heavier end down.

    `image` is 3 × side × side bytes, squeezed from a picture whose width over its height was `aspect`.
    """
    pixels, side = image.float(), image.shape[-1]
    background = torch.cat([pixels[:, 0], pixels[:, -1], pixels[:, :, 0], pixels[:, :, -1]], 1).mean(1)
    foreground = pixels - background[:, None, None]
    # Less half its mean, so that the noise of a wide background does not outweigh a small object.
    contrast = foreground.abs().mean(0)
    mass = (contrast - contrast.mean() / 2).clamp_min(0) + 1e-6
    mass = mass / mass.sum()

    places = _places(side)
    centre_x, centre_y = (mass * places).sum(), (mass * places[:, None]).sum()
    x, y = (places - centre_x) * aspect, (places - centre_y)[:, None]
    # The long axis is the first principal axis of the mass.
    angle = torch.atan2(2 * (mass * x * y).sum(), (mass * (x * x - y * y)).sum() + 1e-9) / 2
    along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    length = REACH * (mass * along**2).sum().sqrt()
    width = torch.maximum(REACH * (mass * across**2).sum().sqrt(), length / MOST_STRETCH)
    sign = torch.where((mass * along**3).sum() > 0, -1.0, 1.0)

    places = _places(2 * side // OVERSAMPLING)
    down, right = sign * length * places[:, None], -sign * width * places
    from_x = centre_x + (down * angle.cos() - right * angle.sin()) / aspect
    from_y = centre_y + down * angle.sin() + right * angle.cos()
    cropped = F.grid_sample(foreground[None], torch.stack([from_x, from_y], 2)[None], align_corners=False)
    return (F.avg_pool2d(cropped, 2)[0] + background[:, None, None]).round().clamp(0, 255).to(torch.uint8)


def _places(count: int) -> Tensor:
    """The middles of `count` pixels, from −1 to 1."""
    return (2 * torch.arange(count) + 1) / count - 1

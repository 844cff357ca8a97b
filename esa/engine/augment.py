"""Augmentation of a whole batch at once, on its own device."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.engine.batches import beside, look_up, shuffle
from esa.streams import generator, rng

Augmentation = Literal["none", "crop", "crop-flip", "shift", "shift-flip"]
PADDING = 4
SHIFT = 2


def augmented(images: Tensor, kind: Augmentation) -> Tensor:
    """Each image gets its own crop from a padded copy and, with "-flip", its own mirroring.

    "crop" pads with black, as the literature does. "shift" reflects a narrower border, for short training.
    """
    if kind == "none":
        return images
    count, _, height, width = images.shape
    padding, mode = (SHIFT, "reflect") if kind.startswith("shift") else (PADDING, "constant")
    top, left = torch.randint(2 * padding + 1, (2, count, 1), generator=generator())
    rows, columns = top + torch.arange(height), left + torch.arange(width)
    if kind.endswith("flip"):
        columns = torch.where(torch.rand(count, 1, generator=generator()) < 0.5, columns.flip(1), columns)
    padded = F.pad(images, (padding,) * 4, mode).permute(0, 2, 3, 1)
    places = torch.arange(count)[:, None, None], rows[:, :, None], columns[:, None]
    return padded[tuple(beside(images, each) for each in places)].permute(0, 3, 1, 2)


def cutmix(images: Tensor, parts: Sequence[int]) -> tuple[Tensor, Tensor, float]:
    """Paste a box from a partner in the same part of the batch (Yun et al., 2019).

    Returns the images, each one's partner, and the share of pixels that are still its own.
    """
    partners = torch.cat([shuffle(rows) for rows in torch.arange(len(images)).split(list(parts))])
    scale = rng().random() ** 0.5
    box = []
    for side in images.shape[2:]:
        centre, reach = rng().randrange(side), int(side * scale) // 2
        box.append(slice(max(centre - reach, 0), centre + reach))
    mixed, patch = images.clone(), look_up(images, partners)[..., box[0], box[1]]
    mixed[..., box[0], box[1]] = patch
    return mixed, partners, 1 - patch.numel() / images.numel()


def pasted_and_blended(images: Tensor, shares: Tensor, portion: float) -> tuple[Tensor, Tensor]:
    """CutMix on the first portion of a batch, and mixup (Zhang et al., 2018) of those into the last.

    `shares` is images × classes, and is mixed as the pixels are.
    """
    if not (count := int(portion * len(images))):
        return images, shares
    pasted, partners, own = cutmix(images[:count].float(), [count])
    pasted_shares = look_up(shares, partners).lerp(shares[:count], own)
    weights = beside(images, torch.rand(count, 1, generator=generator())) / 2
    blended = images[-count:].float().lerp(pasted, weights[..., None, None])
    return (
        torch.cat([pasted, images[count:-count], blended]),
        torch.cat([pasted_shares, shares[count:-count], shares[-count:].lerp(pasted_shares, weights)]),
    )

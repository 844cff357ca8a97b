"""Near-copies, such as the frames of a burst. One that is tested on after its twin was learned proves nothing."""

from collections.abc import Iterable

import numpy as np
import torch
from PIL import Image
from torch import Tensor

SIDE = 8
NEIGHBOURS = 30
# In CIFAR-100 this finds about nine in ten copies that were shifted by a pixel, and pairs 4% of the other images.
NEAR = 0.35
NEAR_IN_A_LONG_BURST = 0.15
MOST_TRIES = 1000
BLANK = 2  # Grey levels.


def thumbnail(pixels: np.ndarray) -> bytes:
    """8 × 8 grey values of an image given as height × width × channels."""
    picture = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
    return picture.resize((SIDE, SIDE), Image.Resampling.BOX).convert("L").tobytes()


def is_blank(thumbnail: bytes) -> bool:
    return max(thumbnail) - min(thumbnail) <= BLANK


def stacked(thumbnails: Iterable[bytes], size: int = SIDE * SIDE) -> Tensor:
    return torch.from_numpy(np.frombuffer(bytearray().join(thumbnails), np.uint8)).view(-1, size)


class Scenes:
    """The thumbnails of one class. Near means much nearer than the class's images usually are to each other."""

    def __init__(self, thumbnails: Tensor) -> None:
        self.points = thumbnails - thumbnails.float().mean(1, keepdim=True)

    def near(self, row: int) -> set[int]:
        distances = (self.points - self.points[row]).norm(dim=1)
        most = 3 * len(distances) // 4 + 1
        neighbour, usual = (distances.kthvalue(rank).values for rank in (min(NEIGHBOURS, most), most))
        limit = max(NEAR * neighbour, NEAR_IN_A_LONG_BURST * usual)
        return set((distances < limit).nonzero()[:, 0].tolist()) | {row}

    def whole(self, candidates: list[int], wanted: int, most: int) -> list[int]:
        """About `wanted` of the candidates, earlier ones first, with no near-copy among the rows left out."""
        chosen: set[int] = set()
        allowed = set(candidates)
        for row in candidates[: wanted + MOST_TRIES]:
            if len(chosen) >= wanted:
                break
            scene: set[int] = set()
            unseen = {row}
            while unseen and unseen <= allowed and len(chosen | scene | unseen) <= most:
                scene.add(frame := unseen.pop())
                unseen |= self.near(frame) - scene
            chosen |= set() if unseen else scene
        return [row for row in candidates if row in chosen]

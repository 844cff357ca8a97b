"""Images in the form that a DataLoader takes."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from esa.data.dataset import Images

Transform = Callable[[Tensor], Any]


class TorchDataset(torch.utils.data.Dataset[tuple[Any, int]]):
    def __init__(self, images: Images, classes: Sequence[str], transform: Transform | None) -> None:
        numbers = {name: number for number, name in enumerate(classes)}
        self.pixels, self.transform = images.pixels, transform
        self.targets = [numbers[name] for name in images.labels.tolist()]  # torchvision's name for them.

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, row: int) -> tuple[Any, int]:
        image = torch.from_numpy(self.pixels[row]).permute(2, 0, 1).contiguous() / 255
        return self.transform(image) if self.transform else image, self.targets[row]

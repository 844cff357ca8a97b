"""The trained networks under the head."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from esa.backbones import deepnet
from esa.backbones.layers import BatchNorm, Pixels

Name = Literal["mlp", "patches", "pretrained", "convnet", "deepnet", "resnet18", "resnet32", "der-mlp", "gdumb-mlp"]


def _mlp(*widths: int) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs, bias=False), BatchNorm(outputs), nn.ReLU(inplace=True)]
    return layers


def _xavier(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _conv(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


def _convnet(channels: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((channels, 32, 64, 128)):
        # Pooling first leaves BatchNorm and ReLU a quarter of the work.
        layers += [_conv(inputs, outputs), nn.MaxPool2d(2), BatchNorm(outputs), nn.ReLU(inplace=True)]
    return [*layers, _conv(128, 256), BatchNorm(256), nn.ReLU(inplace=True)]


class Residual(nn.Module):
    """The basic block of He et al. (2016), with a projection where the shape changes."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.path = nn.Sequential(
            _conv(inputs, outputs, stride),
            BatchNorm(outputs),
            nn.ReLU(inplace=True),
            _conv(outputs, outputs),
            BatchNorm(outputs),
        )
        projection = [] if stride == 1 else [_conv(inputs, outputs, stride, size=1), BatchNorm(outputs)]
        self.shortcut = nn.Sequential(*projection)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.path(x) + self.shortcut(x))


def _resnet(channels: int, stages: Sequence[int], blocks: int) -> list[nn.Module]:
    widths = [stages[0], *(width for width in stages for _ in range(blocks))]
    first = [_conv(channels, stages[0]), BatchNorm(stages[0]), nn.ReLU(inplace=True)]
    return [*first, *(Residual(*pair) for pair in pairwise(widths))]


def _on_images(layers: list[nn.Module], pool: nn.Module | None = None) -> nn.Module:
    body = nn.Sequential(Pixels(0.5, 0.25), *layers, pool or nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return body.to(memory_format=torch.channels_last)


def build(name: Name, shape: Sequence[int]) -> tuple[nn.Module, int]:
    """A fresh network for inputs of that shape, and the number of features that it gives."""
    mnist_pixels = Pixels(0.1307, 0.3081)
    match name:
        case "mlp":
            return nn.Sequential(mnist_pixels, *_mlp(prod(shape), 400, 400)), 400
        case "patches" | "pretrained":
            return nn.Sequential(*_mlp(prod(shape), 256)), 256
        case "convnet":
            return _on_images(_convnet(shape[0])), 256
        case "deepnet":
            return _on_images(deepnet.layers(shape[0]), deepnet.Strongest()), deepnet.WIDTHS[-1]
        case "resnet18":
            return _on_images(_resnet(shape[0], (64, 128, 256, 512), blocks=2)), 512
        case "resnet32":
            return _on_images(_resnet(shape[0], (16, 32, 64), blocks=5)), 64
        case "der-mlp":
            hidden = [_xavier(prod(shape), 100), nn.ReLU(), _xavier(100, 100), nn.ReLU()]
            return nn.Sequential(Pixels(0, 1), nn.Flatten(), *hidden), 100
        case "gdumb-mlp":
            return nn.Sequential(mnist_pixels, *_mlp(prod(shape), 100, 100)), 100

"""A backbone under a head that grows with the classes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import torch
from torch import Tensor, nn

from esa import backbones
from esa.engine import from_file
from esa.model import Experts, random_rows


class Head(nn.Module):
    """One linear head, which gains a row for each new class."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(0, features))
        self.bias = nn.Parameter(torch.empty(0))

    @torch.no_grad()
    def grow(self, classes: int, xavier: bool = False) -> None:
        known, features = self.weight.shape
        if classes <= known:
            return
        rows = random_rows(classes - known, features)
        if xavier:
            nn.init.xavier_uniform_(rows[:, :-1])
            rows[:, -1] = 0
        self.append(rows[:, :-1], rows[:, -1])

    @torch.no_grad()
    def append(self, weight: Tensor, bias: Tensor) -> None:
        self.weight = nn.Parameter(torch.cat([self.weight, weight.to(self.weight)]))
        self.bias = nn.Parameter(torch.cat([self.bias, bias.to(self.bias)]))

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.linear(features, self.weight, self.bias)


class Network(nn.Module):
    mirrored = False
    """Whether `evaluate` averages over each image and its mirror image."""

    def __init__(self, body: nn.Module, width: int, mixed_precision: bool) -> None:
        super().__init__()
        self.body, self.width, self.mixed_precision = body, width, mixed_precision
        self.head: Head | Experts = Head(width)

    @torch.no_grad()
    def widen(self, body: nn.Module, width: int) -> None:
        """Take a backbone that gives the old features and then more. The head starts by ignoring the new ones."""
        assert isinstance(self.head, Head), "only a single head can be widened"
        self.head.weight = nn.Parameter(nn.functional.pad(self.head.weight, (0, width - self.width)))
        self.body, self.width = body.to(self.head.weight.device), width

    def features(self, inputs: Tensor) -> Tensor:
        if not self.mixed_precision or torch.compiler.is_exporting():
            return self.body(inputs.float())
        with torch.autocast(inputs.device.type, torch.bfloat16):
            return self.body(inputs).float()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.features(inputs))


def new_backbone(name: str, shape: Sequence[int]) -> tuple[nn.Module, int]:
    """One of the package's networks, or the one that a Python file defines, and its number of features."""
    if not from_file.is_file(name):
        return backbones.build(cast(backbones.Name, name), shape)
    body = nn.Sequential(backbones.Pixels(0, 1), from_file.fresh_network(name, shape))
    with torch.no_grad():
        features = body.eval()(torch.zeros(2, *shape))
    if features.ndim != 2:
        raise ValueError(f"The network of {name} should give images × features, not {list(features.shape)}.")
    return body.train(), features.shape[1]


@contextmanager
def training_only(network: nn.Module, parameters: Sequence[nn.Parameter]) -> Iterator[None]:
    """Within the block, all other weights are frozen, and so are BatchNorm's statistics."""
    before = {weights: weights.requires_grad for weights in [*network.parameters(), *parameters]}
    chosen, training = set(parameters), network.training
    for weights in before:
        weights.requires_grad_(weights in chosen)
    network.eval()
    yield
    network.train(training)
    for weights, needed in before.items():
        weights.requires_grad_(needed)


@torch.no_grad()
def evaluate(network: Network, inputs: Tensor, features: bool = False) -> Tensor:
    """Logits, or features, in evaluation mode and without a gradient."""
    training, device = network.training, next(network.parameters()).device
    function = network.eval().features if features else network.eval()

    def answer(chunk: Tensor) -> Tensor:
        return (function(chunk) + function(chunk.flip(3))) / 2 if network.mirrored else function(chunk)

    outputs = torch.cat([answer(chunk.to(device)) for chunk in inputs.split(256)])
    network.train(training)
    return outputs

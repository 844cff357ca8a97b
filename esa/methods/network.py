"""A backbone under a head that grows with the classes."""

import torch
from torch import Tensor, nn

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
    def __init__(self, body: nn.Module, width: int, mixed_precision: bool) -> None:
        super().__init__()
        self.body, self.width, self.mixed_precision = body, width, mixed_precision
        self.head: Head | Experts = Head(width)

    def features(self, inputs: Tensor) -> Tensor:
        if not self.mixed_precision:
            return self.body(inputs.float())
        with torch.autocast(inputs.device.type, torch.bfloat16):
            return self.body(inputs).float()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.features(inputs))


@torch.no_grad()
def evaluate(network: Network, inputs: Tensor, features: bool = False) -> Tensor:
    """Logits, or features, in evaluation mode and without a gradient."""
    training, device = network.training, next(network.parameters()).device
    function = network.eval().features if features else network.eval()
    outputs = torch.cat([function(chunk.to(device)) for chunk in inputs.split(256)])
    network.train(training)
    return outputs

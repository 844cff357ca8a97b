"""SGD, AdamW and Muon, each over any groups of parameters."""

from collections.abc import Container, Sequence
from typing import Any, Literal

import torch
from torch import Tensor

Name = Literal["sgd", "adamw", "muon", "normed-muon"]
Group = dict[str, Any]

USUAL_RATES = {"sgd": 0.05, "adamw": 1e-3, "muon": 0.01, "normed-muon": 0.05}
ADAMW_SHARE = 0.15  # Of Muon's rate, for what Muon leaves to AdamW.
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
NEWTON_SCHULZ_STEPS = 5


def orthogonalised(matrix: Tensor, steps: int = NEWTON_SCHULZ_STEPS) -> Tensor:
    """The matrix with all its singular values moved close to 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T, steps).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(steps):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def orthogonalised_by_gram(matrix: Tensor, steps: int) -> Tensor:
    """The same with the steps taken on the small Gram matrix. That halves the time, but it needs float32."""
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    gram, identity = matrix @ matrix.T, torch.eye(len(matrix), device=matrix.device)
    total = factor = torch.addmm(a * identity + b * gram, gram, gram, alpha=c)
    for _ in range(steps - 1):
        gram = factor @ gram @ factor
        factor = torch.addmm(a * identity + b * gram, gram, gram, alpha=c)
        total = factor @ total
    return total @ matrix


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum (Jordan et al., 2024) for the hidden matrices and filters, and AdamW for the rest.

    torch's own Muon takes no convolutions, and works in bfloat16, which is slow on processors without it.
    """

    adamw_share = ADAMW_SHARE

    def __init__(self, groups: Sequence[Group], hidden: Container[Tensor], **defaults: Any) -> None:
        matrices, others = [], []
        for group in (defaults | each for each in groups):
            own = dict.fromkeys(each for each in group["params"] if each.ndim > 1 and each in hidden)
            matrices.append(group | {"params": list(own)})
            rest = [each for each in group["params"] if each not in own]
            others.append(group | {"params": rest, "lr": self.adamw_share * group["lr"]})
        super().__init__(matrices, defaults)
        self.matrices, self.adamw = list(self.param_groups), torch.optim.AdamW(others)
        # So that a schedule and a checkpoint reach both.
        self.param_groups += self.adamw.param_groups
        self.adamw.state = self.state

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.matrices:
            for weights in (each for each in group["params"] if each.grad is not None):
                if weights not in self.state:
                    self.state[weights]["velocity"] = torch.zeros_like(weights)
                velocity = self.state[weights]["velocity"].mul_(group["momentum"]).add_(weights.grad)
                self.move(weights, weights.grad.add(velocity, alpha=group["momentum"]).flatten(1), group)
        self.adamw.step()

    def move(self, weights: Tensor, direction: Tensor, group: Group) -> None:
        rate = group["lr"] * max(1, len(direction) / direction.shape[1]) ** 0.5
        update = orthogonalised(direction).view(weights.shape)
        weights.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=rate)


class NormedMuon(Muon):
    """Muon for layers under BatchNorm, where only the weights' direction matters (Jordan, 2024).

    Their length is fixed, not decayed, so a learning rate turns them as far in the last task as in the first.
    """

    adamw_share = 0.3

    def move(self, weights: Tensor, direction: Tensor, group: Group) -> None:
        if group["bfloat16"]:
            update = orthogonalised(direction.bfloat16(), steps=3)
        else:
            update = orthogonalised_by_gram(direction, steps=3)
        weights.mul_(len(weights) ** 0.5 / weights.norm().clamp_min(1e-7))
        weights.sub_(update.view(weights.shape), alpha=group["lr"])


def build(
    name: Name,
    groups: Sequence[Group],
    hidden: Container[Tensor],
    lr: float,
    momentum: float,
    weight_decay: float,
    bfloat16: bool = False,
) -> torch.optim.Optimizer:
    """An optimiser of the groups' parameters that need a gradient. `hidden` holds those that are not the head's."""
    groups = [group | {"params": [each for each in group["params"] if each.requires_grad]} for group in groups]
    fused = not any(each.is_mps for group in groups for each in group["params"])
    match name:
        case "sgd":
            nesterov = momentum > 0
            return torch.optim.SGD(groups, lr, momentum, weight_decay=weight_decay, nesterov=nesterov, fused=fused)
        case "adamw":
            return torch.optim.AdamW(groups, lr, (momentum, 0.999), weight_decay=weight_decay, fused=fused)
        case "muon":
            return Muon(groups, hidden, lr=lr, momentum=momentum, weight_decay=weight_decay)
        case "normed-muon":
            return NormedMuon(
                groups, hidden, lr=lr, momentum=momentum, weight_decay=weight_decay, bfloat16=bfloat16
            )

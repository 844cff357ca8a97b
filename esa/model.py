"""ESA's head: one linear expert per task, on shared features."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.optimizer import register_optimizer_step_pre_hook

from esa.merge import group_average, rescaling


def random_rows(classes: int, features: int) -> Tensor:
    """A fresh linear head as one matrix, a row per class with its bias last."""
    return torch.empty(classes, features + 1).uniform_(-(features**-0.5), features**-0.5)


def logits(features: Tensor, rows: Tensor) -> Tensor:
    return F.linear(features, rows[:, :-1], rows[:, -1])


class Experts(nn.Module):
    """A head for `features` inputs, which takes the place of a network's last layer. Call `add` before each task.

    `power` is p in the rescaling. With `freeze_old`, only the newest expert learns.
    """

    votes: Tensor

    def __init__(self, features: int, power: float = 1.0, freeze_old: bool = False) -> None:
        super().__init__()
        self.features, self.power = features, power
        # Experts × classes × (features + 1), and zero where an expert has no vote.
        self.old = nn.Parameter(torch.empty(0, 0, features + 1), requires_grad=not freeze_old)
        self.new = nn.Parameter(torch.empty(0, 0, features + 1))
        self.register_buffer("votes", torch.empty(0, 0))

    @torch.no_grad()
    def add(self, votes: int | Tensor, from_merged: bool = False) -> None:
        """Add an expert. `votes` is the number of classes so far, old and new. Your optimiser goes on working.

        It may also be a tensor with an entry for each of those classes, true where this expert gets a say.
        With `from_merged`, its rows for the old classes start from the merged ones.
        """
        votes, known = torch.as_tensor(votes).to(self.votes), self.votes.shape[1]
        votes = votes if votes.ndim else votes.new_ones(max(int(votes), 0))
        if len(votes) < known or not votes.any():
            raise ValueError(f"An expert needs all classes so far: at least {max(known, 1)}, and a vote on one.")
        expert = random_rows(len(votes), self.features).to(self.new)
        if from_merged and known:
            expert[:known] = self.merged()
        added = len(votes) - known
        _resize(self.old, F.pad(self.stacked(), (0, 0, 0, added)))
        _resize(self.new, (expert * votes[:, None])[None])
        self.votes = torch.cat([F.pad(self.votes, (0, added)), votes[None]])

    def stacked(self) -> Tensor:
        return torch.cat([self.old, self.new])

    def merged(self) -> Tensor:
        """The one head that the experts amount to."""
        if not len(experts := self.stacked()):
            raise ValueError("This head has no expert yet. Call add with the number of classes.")
        return group_average(experts, self.votes, rescaling(experts, self.votes, self.power))

    def forward(self, features: Tensor) -> Tensor:
        # The merge is linear, so merging the weights gives m_T at the cost of one head per sample.
        return logits(features, self.merged())

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        """Take the saved numbers of experts and classes, so that a new head can load a trained one."""
        if (votes := state.get(f"{prefix}votes")) is not None and votes.shape != self.votes.shape:
            self.votes, earlier = self.votes.new_zeros(votes.shape), max(len(votes) - 1, 0)
            for weights, experts in ((self.old, earlier), (self.new, len(votes) - earlier)):
                _resize(weights, weights.new_zeros(experts, votes.shape[1], self.features + 1))
        super()._load_from_state_dict(state, prefix, *others)


def _resize(weights: nn.Parameter, values: Tensor) -> None:
    """In place, because an optimiser holds this very object and would never hear of a new one."""
    vars(weights)["outgrown"] = {weights.shape, *vars(weights).get("outgrown", ())} - {values.shape}
    # Autograd forgets the old shape only when the type changes.
    weights.grad, weights.data = None, values.new_empty(0, dtype=torch.complex64)
    weights.data = values
    _restart_outgrown_moments()


@cache
def _restart_outgrown_moments() -> None:
    """From now on, optimisers drop the momentum that they keep for an expert's former shape."""

    def restart(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        for weights, moments in optimizer.state.items():
            shapes = getattr(weights, "outgrown", None)
            if shapes and any(isinstance(each, Tensor) and each.shape in shapes for each in moments.values()):
                moments.clear()

    register_optimizer_step_pre_hook(restart)

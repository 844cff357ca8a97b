"""ESA's head: one linear expert per task, on shared features."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from esa.merge import group_average, rescaling


def random_rows(classes: int, features: int) -> Tensor:
    """A fresh linear head as one matrix, a row per class with its bias last."""
    return torch.empty(classes, features + 1).uniform_(-(features**-0.5), features**-0.5)


def logits(features: Tensor, rows: Tensor) -> Tensor:
    return F.linear(features, rows[:, :-1], rows[:, -1])


class Experts(nn.Module):
    """The experts so far, held as experts × classes × (features + 1) and zero where one has no vote."""

    votes: Tensor

    def __init__(self, features: int, power: float = 1.0, freeze_old: bool = False) -> None:
        super().__init__()
        self.features, self.power, self.freeze_old = features, power, freeze_old
        self.old = nn.Parameter(torch.empty(0, 0, features + 1))
        self.new = nn.Parameter(torch.empty(0, 0, features + 1))
        self.register_buffer("votes", torch.empty(0, 0))

    @torch.no_grad()
    def add(self, votes: Tensor, from_merged: bool = False) -> None:
        """Add an expert. `votes` has an entry for every class so far, true where it gets a say."""
        votes, known = votes.to(self.votes), self.votes.shape[1]
        expert = random_rows(len(votes), self.features).to(self.new)
        if from_merged and known:
            expert[:known] = self.merged()
        added = len(votes) - known
        self.old = nn.Parameter(F.pad(self.stacked(), (0, 0, 0, added)), requires_grad=not self.freeze_old)
        self.new = nn.Parameter((expert * votes[:, None])[None])
        self.votes = torch.cat([F.pad(self.votes, (0, added)), votes[None]])

    def stacked(self) -> Tensor:
        return torch.cat([self.old, self.new])

    def merged(self) -> Tensor:
        """The one head that the experts amount to."""
        experts = self.stacked()
        return group_average(experts, self.votes, rescaling(experts, self.votes, self.power))

    def forward(self, features: Tensor) -> Tensor:
        # The merge is linear, so merging the weights gives m_T at the cost of one head per sample.
        return logits(features, self.merged())

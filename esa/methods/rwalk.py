"""RWalk: EWC++, plus a score for how much each weight's path lowered the loss."""

import torch
from torch import Tensor

from esa.checks import Weight
from esa.engine.batches import Batch
from esa.methods.ewc import EWC, flat, unit_range

EPSILON = 1e-3


class RWalk(EWC):
    name, title = "rwalk", "RWalk"
    citation = "Chaudhry et al., 2018"
    look = "#DDCC77", ">"
    revision = 1

    class Settings(EWC.Settings):
        path_weight: Weight = 1.0
        """The weight of the path score s beside the Fisher; 0 leaves EWC++."""

    settings: Settings
    keeps = ("score",)
    score = torch.zeros(())

    def importance(self) -> Tensor:
        return super().importance() + self.settings.path_weight * unit_range(self.score.to(self.device))

    def before_task(self) -> None:
        super().before_task()
        self.window_start = self.anchor
        self.path, self.task_score, gradient, before = torch.zeros(4, len(self.anchor), device=self.device)
        self._steps = list(zip(self.weights, *map(self.by_layer, (self.path, gradient, before)), strict=True))

    @torch.no_grad()
    def after_backward(self) -> None:
        for weights, _, gradient, before in self._steps:
            gradient.copy_(weights.grad)
            before.copy_(weights)
        super().after_backward()

    @torch.no_grad()
    def after_step(self, logits: Tensor, batch: Batch) -> None:
        for weights, path, gradient, before in self._steps:
            path.addcmul_(gradient, before.sub_(weights))  # −g · Δθ
        super().after_step(logits, batch)

    def close_window(self) -> None:
        super().close_window()
        now = flat(self.weights)
        distance = self.fisher * (now - self.window_start).square() / 2
        self.task_score += (self.path / (distance + EPSILON)).clamp_min(0)
        self.path.zero_()
        self.window_start = now

    def after_task(self) -> None:
        super().after_task()
        first = len(self.counts) == 1
        self.score = self.task_score.clone() if first else (self.score.to(self.device) + self.task_score) / 2

"""DER, the expanding network: each task freezes the extractors so far, and adds one. It is no kin of DER++."""

from copy import deepcopy
from functools import cached_property, partial
from typing import Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from esa.checks import PositiveCount, Weight, added
from esa.data.catalog import ByRecipe
from esa.engine.batches import Batch, balanced_batches, look_up
from esa.engine.from_file import is_file
from esa.engine.ladders import THREES
from esa.engine.learner import Setup
from esa.engine.loop import Trained
from esa.engine.memory import exemplars
from esa.engine.network import evaluate
from esa.engine.optimizers import Group
from esa.engine.settings import HerdedSettings
from esa.methods.wa import Aligned, align, clip_at_zero


class Extractors(nn.ModuleList):
    """Their features side by side. Only the last one trains, and only its BatchNorm statistics move."""

    def train(self, mode: bool = True) -> Self:
        super().train(False)
        self[-1].train(mode)
        return self

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.cat([extractor(inputs) for extractor in self], 1)


class DER(Trained):
    name, title = "der", "DER"
    citation = "Yan et al., 2021"
    look = "#332288", "8"
    search = {"auxiliary": THREES, "aligned": ("novel", "task", "refit")}
    revision = 1

    class Settings(HerdedSettings):
        auxiliary: Weight = 1.0
        """The weight of the loss on the new extractor alone."""
        aligned: Literal[Aligned, "refit"] = "novel"
        """Whose weights are aligned after the task, as in WA. `refit` learns the head anew, as the paper does."""
        second_epochs: PositiveCount = added(8)
        """The length of that refit, in passes over as many samples as the task and the memory hold."""
        second_lr: Weight = added(0.3)
        """Its learning rate, as a share of the first stage's; 0 skips it."""
        nonnegative: bool = added(False)
        """Clip the head's weights at 0 after every step, as in WA."""

    settings: Settings

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        # In the deep recipe its old rows grow with every task, so aligning would boost the novel ones.
        return {"deep": {"aligned": "refit"}, "pycil": {"milestones": (80, 120, 150)}}

    @classmethod
    def stem_revision(cls, settings: Settings) -> int:
        """Only these networks can have fixed weights, which the first revision trained in its copies."""
        return 2 if settings.network == "deepnet" or is_file(settings.network) else super().stem_revision(settings)

    def grow(self, task: int) -> None:
        if task > 1:
            old = list(self.net.body.children()) if task > 2 else [self.net.body]
            new = deepcopy(old[-1])
            self.net.body.requires_grad_(False)
            self.net.widen(Extractors([*old, new]), self.net.width // (task - 1) * task)
        super().grow(task)

    def before_task(self) -> None:
        # The auxiliary head tells the task's classes apart, and has one more output for all the rest.
        in_task = self.counts[-1] > 0
        self.targets = (in_task.cumsum(0) * in_task).to(self.device)
        shape = int(in_task.sum()) + 1, self.net.width // len(self.counts)
        self.auxiliary = nn.Parameter(torch.zeros(shape, device=self.device))

    def parameter_groups(self) -> list[Group]:
        return [{"params": [*self.net.parameters(), self.auxiliary]}]

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        if len(self.counts) == 1:
            return super().loss(logits, batch)
        alone = F.linear(batch.features[:, -self.auxiliary.shape[1] :], self.auxiliary)
        auxiliary = F.cross_entropy(alone, look_up(self.targets, batch.labels))
        return super().loss(logits, batch) + self.settings.auxiliary * auxiliary

    def after_step(self, logits: Tensor, batch: Batch) -> None:
        if self.settings.nonnegative:
            clip_at_zero(self)

    def after_task(self) -> None:
        if self.settings.aligned != "refit":
            align(self, self.settings.aligned)
        elif self.settings.second_lr:
            self.refit()

    def refit(self) -> None:
        settings, head = self.settings, list(self.net.head.parameters())
        for weights in head:
            nn.init.zeros_(weights)
        batches = partial(balanced_batches, self.pool.labels, settings.batch)
        epochs, lr = settings.second_epochs, settings.second_lr * settings.lr
        self.second_stage(head, batches, super().loss, features=self.pool_features, epochs=epochs, lr=lr)

    def remember(self) -> Tensor:
        return exemplars(self, self.pool_features)

    @cached_property
    def pool_features(self) -> Tensor:
        """The refit and herding share them, since a pass through all the extractors is slow."""
        return evaluate(self.net, self.pool.inputs, features=True)

    def release(self) -> None:
        super().release()
        vars(self).pop("pool_features", None)

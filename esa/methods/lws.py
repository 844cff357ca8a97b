"""LWS: after each task, a second stage on balanced batches learns a scale for every class's logit."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from esa.checks import PositiveCount, Weight
from esa.engine.batches import Batch, balanced_batches
from esa.engine.ladders import THREES
from esa.engine.loop import Trained
from esa.engine.memory import exemplars
from esa.engine.settings import HerdedSettings
from esa.engine.teacher import distillation


class LWS(Trained):
    name, title = "lws", "LWS"
    citation = "Liu et al., 2022"
    look = "#999933", "p"
    search = {"distillation": THREES, "second_lr": THREES}
    revision = 1

    class Settings(HerdedSettings):
        distillation: Weight = 1.0
        """The weight of distillation in the first stage."""
        second_epochs: PositiveCount = 2
        """The second stage's length, in passes over as many samples as the task and the memory hold."""
        second_lr: Weight = 0.1
        """Its learning rate, as a share of the first stage's; 0 skips it."""

    settings: Settings
    keeps = ("scales",)
    scales = torch.ones(0)

    def before_task(self) -> None:
        self.scales = torch.ones(len(self.classes))

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return super().loss(logits, batch) + self.settings.distillation * distillation(logits, self.teacher(batch))

    def after_task(self) -> None:
        settings, classes = self.settings, len(self.classes)
        scales = nn.Parameter(torch.ones(classes, device=self.device))
        # A change to the head's rows, so that those of classes outside the task stay exactly as they are.
        change = nn.Parameter(torch.zeros(classes, self.net.width, device=self.device))
        in_task = (self.counts[-1] > 0).to(self.device)[:, None]
        batches = partial(balanced_batches, self.pool.labels, settings.batch)

        def loss(logits: Tensor, batch: Batch) -> Tensor:
            changed = logits[:, :classes] + F.linear(batch.features, in_task * change)
            return F.cross_entropy(scales * changed, batch.labels)

        if settings.second_lr:
            lr = settings.second_lr * settings.lr
            self.second_stage([scales, change], batches, loss, epochs=settings.second_epochs, lr=lr, weight_decay=0)
        with torch.no_grad():
            self.net.head.get_parameter("weight")[:classes] += in_task * change
        self.scales = scales.detach().cpu()

    def remember(self) -> Tensor:
        return exemplars(self)

    def scores(self, images: Tensor) -> Tensor:
        return self.scales * super().scores(images)

"""iCaRL: distillation, herded exemplars, and the nearest exemplar mean."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.checks import Weight
from esa.data.catalog import ByRecipe
from esa.engine.batches import Batch
from esa.engine.ladders import THREES
from esa.engine.learner import Setup
from esa.engine.loop import Trained
from esa.engine.memory import exemplars
from esa.engine.network import evaluate
from esa.engine.settings import HerdedSettings
from esa.engine.teacher import distillation


class ICaRL(Trained):
    name, title = "icarl", "iCaRL"
    citation = "Rebuffi et al., 2017"
    look = "#009E73", "D"
    search = {"distillation": THREES}
    revision = 1

    class Settings(HerdedSettings):
        distillation: Weight = 1.0
        """The weight of distillation beside the cross-entropy."""
        targets: Literal["softmax", "sigmoid"] = "softmax"
        """The published "sigmoid" loss never uses the label of a returning class."""
        rehearse: bool = True
        """Train on the exemplars too. Otherwise they only give the class means."""

    settings: Settings

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        return {"split-mnist": {"lr": 0.1, "targets": "sigmoid"}}

    def training_rows(self) -> Tensor:
        return self.pool.rows if self.settings.rehearse else self.pool.task_rows

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        taught = self.teacher(batch)
        if self.settings.targets == "sigmoid":
            classes, smoothing = len(self.classes), self.settings.label_smoothing
            targets = (1 - smoothing) * F.one_hot(batch.labels, classes) + smoothing / classes
            targets[:, : taught.shape[1]] = taught.sigmoid()
            return F.binary_cross_entropy_with_logits(logits[:, :classes], targets)
        return super().loss(logits, batch) + self.settings.distillation * distillation(logits, taught)

    def remember(self) -> Tensor:
        return exemplars(self)

    def scores(self, images: Tensor) -> Tensor:
        if not len(self.memory_labels):
            return super().scores(images)
        kept, features = (
            F.normalize(evaluate(self.net, self.encode(x), features=True)).cpu()
            for x in (self.memory_images, images)
        )
        sums = torch.zeros(len(self.classes), self.net.width).index_add(0, self.memory_labels, kept)
        # Among unit vectors the nearest has the highest cosine. A class without exemplars comes last.
        return torch.where(sums.any(1), features @ F.normalize(sums).T, -2.0)

"""iCaRL (Rebuffi et al., 2017): distillation, herded exemplars, and the nearest exemplar mean."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.checks import Weight
from esa.methods.loop import Batch, Trained, shuffled_batches
from esa.methods.memory import herded
from esa.methods.network import evaluate
from esa.methods.teacher import distillation, teacher_of


class ICaRL(Trained):
    class Settings(Trained.Settings):
        distillation: Weight = 1.0
        """The weight of distillation beside the cross-entropy."""
        targets: Literal["softmax", "sigmoid"] = "softmax"
        """The published "sigmoid" loss never uses the label of a returning class."""
        rehearse: bool = True
        """Train on the exemplars too. Otherwise they only give the class means."""

    settings: Settings
    revision = 1

    def before_task(self) -> None:
        self.teacher = teacher_of(self)

    def batches(self) -> Sequence[Tensor]:
        return shuffled_batches(
            self.pool.rows if self.settings.rehearse else self.pool.task_rows, self.settings.batch
        )

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        taught = self.teacher(batch)
        if self.settings.targets == "sigmoid":
            targets = F.one_hot(batch.labels, len(self.classes)).float()
            targets[:, : taught.shape[1]] = taught.sigmoid()
            return F.binary_cross_entropy_with_logits(logits[:, : len(self.classes)], targets)
        return super().loss(logits, batch) + self.settings.distillation * distillation(logits, taught)

    def remember(self) -> Tensor:
        return herded(self)

    def release(self) -> None:
        super().release()
        del self.teacher

    def scores(self, images: Tensor) -> Tensor:
        if not len(self.memory_labels):
            return super().scores(images)
        exemplars, features = (
            F.normalize(evaluate(self.net, self.encode(x), features=True)).cpu()
            for x in (self.memory_images, images)
        )
        sums = torch.zeros(len(self.classes), self.net.width).index_add(0, self.memory_labels, exemplars)
        # Among unit vectors the nearest has the highest cosine. A class without exemplars comes last.
        return torch.where(sums.any(1), features @ F.normalize(sums).T, -2.0)

"""WA: distillation, then the new classes' weights are scaled to the length of the old ones'."""

from typing import Literal

import torch
from torch import Tensor

from esa.checks import Weight, added
from esa.data.catalog import ByRecipe
from esa.engine.batches import Batch
from esa.engine.ladders import THREES
from esa.engine.learner import Setup
from esa.engine.loop import Trained
from esa.engine.memory import exemplars
from esa.engine.settings import HerdedSettings
from esa.engine.teacher import distillation, distillation_share

Aligned = Literal["novel", "task"]


@torch.no_grad()
def align(learner: Trained, aligned: Aligned) -> None:
    """Scale one group's rows of the head so that their mean norm is the other classes'."""
    counts, rows = learner.counts, learner.net.head.get_parameter("weight")[: len(learner.classes)]
    group = (counts[-1] > 0 if aligned == "task" else counts[:-1].sum(0) == 0).to(rows.device)
    if group.any() and not group.all():
        norms = rows.norm(dim=1)
        rows[group] *= norms[~group].mean() / norms[group].mean()


@torch.no_grad()
def clip_at_zero(learner: Trained) -> None:
    """Without negative weights, a longer row means a higher logit. With them it may be one that was pushed down."""
    learner.net.head.get_parameter("weight").clamp_(min=0)


class WeightAligning(Trained):
    name, title = "wa", "WA"
    citation = "Zhao et al., 2020"
    look = "#882255", "<"
    search = {"distillation": THREES, "aligned": ("novel", "task")}
    revision = 1

    class Settings(HerdedSettings):
        distillation: Weight = 1.0
        """Multiplies the odds of distillation against cross-entropy, which are old to new classes."""
        aligned: Aligned = "novel"
        """Scale the novel classes, as published, or all that the task held."""
        nonnegative: bool = added(False)
        """Clip the head's weights at 0 after every step."""

    settings: Settings

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        # AdamW lengthens the old classes' rows as it pushes them down, and aligning would then favour the new.
        return {"deep": {"nonnegative": True}, "pycil": {"milestones": (60, 100, 140)}}

    def before_task(self) -> None:
        self.share = distillation_share(self.settings.distillation, self.teacher.classes, len(self.classes))

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        taught = distillation(logits, self.teacher(batch))
        return self.share * taught + (1 - self.share) * super().loss(logits, batch)

    def after_step(self, logits: Tensor, batch: Batch) -> None:
        if self.settings.nonnegative:
            clip_at_zero(self)

    def after_task(self) -> None:
        align(self, self.settings.aligned)

    def remember(self) -> Tensor:
        return exemplars(self)

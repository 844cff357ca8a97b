"""ESA+, our addition: ESA's experts and K exemplars, with what the long tail needs in place of w."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from esa.checks import MAX_EPOCHS, Count, Weight
from esa.engine.batches import Batch, Drawing, balanced_draw
from esa.engine.ladders import THREES
from esa.engine.network import evaluate
from esa.engine.teacher import distillation
from esa.methods.esa import ESA
from esa.model import Experts

REFIT_BATCH = 256
REFIT_RATE = 0.02


class ESAPlus(ESA):
    name, title = "esa_plus", "ESA+"
    look = "#CC3311", "P"
    search = {"distillation": THREES}
    revision = 2

    class Settings(ESA.Settings):
        balance: Literal["w", "none", "constant", "sampling", "logit-adjustment"] = "logit-adjustment"
        """What corrects the imbalance. Logit adjustment uses the classes' true shares of the batches."""
        batches: Drawing = "shuffled"
        """With logit adjustment the memory needs no half of each batch, and overfits less without it."""
        distillation: Weight = 1.0
        """The weight of distillation from the previous task's network; 0 switches it off."""
        herding: bool = True
        """Choose exemplars by herding, not at random."""
        from_means: bool = False
        """Start a novel class's row along its mean feature."""
        refit: Count = Field(0, le=MAX_EPOCHS)
        """Steps that train the head alone, on balanced batches, after each task."""

    settings: Settings

    def before_task(self) -> None:
        super().before_task()
        if self.settings.from_means:
            self.start_from_means()

    @torch.no_grad()
    def start_from_means(self) -> None:
        old, head = self.classes_after(len(self.counts) - 1), self.net.head
        if old in (0, len(self.classes)):  # An untrained network's means say little.
            return
        features = evaluate(self.net, self.pool.inputs, features=True)
        members = F.one_hot(self.pool.labels).T.to(features)
        means = F.normalize(members, p=1) @ features
        centre = means.mean(0)
        rows = head.merged()[:, :-1] if isinstance(head, Experts) else head.weight
        weight = F.normalize(means[old:] - centre) * rows[:old].norm(dim=1).mean()
        if isinstance(head, Experts):
            head.new[0, old:] = torch.cat([weight, -weight @ centre[:, None]], 1)
        else:
            head.weight[old:], head.bias[old:] = weight, -weight @ centre

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return super().loss(logits, batch) + self.settings.distillation * distillation(logits, self.teacher(batch))

    def after_task(self) -> None:
        if steps := self.settings.refit:
            self.second_stage(
                [weights for weights in self.net.head.parameters() if weights.requires_grad],
                lambda: balanced_draw(self.pool.labels, steps * REFIT_BATCH).split(REFIT_BATCH),
                lambda logits, batch: F.cross_entropy(logits, batch.labels),
                optimizer="sgd",
                lr=REFIT_RATE,
                epochs=1,
            )

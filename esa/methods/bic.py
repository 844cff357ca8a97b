"""BiC: distillation, then two numbers that correct the bias towards new classes."""

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.checks import Weight
from esa.data.catalog import ByRecipe
from esa.engine.batches import Batch, beside, shuffle
from esa.engine.ladders import THREES
from esa.engine.learner import Setup
from esa.engine.loop import Trained
from esa.engine.memory import at_random, balanced, by_class, herd
from esa.engine.network import evaluate
from esa.engine.settings import HerdedSettings
from esa.engine.teacher import MOST_DISTILLATION as MOST_DISTILLATION
from esa.engine.teacher import distillation, distillation_share

IDENTITY = torch.tensor([1.0, 0.0])
VALIDATION_SHARE = 0.1


def corrected(logits: Tensor, correction: Tensor, old: int) -> Tensor:
    """a · z + b for the classes after the first `old`."""
    scale, shift = beside(logits, correction)
    return torch.cat([logits[:, :old], scale * logits[:, old:] + shift], 1)


def fit_correction(logits: Tensor, labels: Tensor, old: int) -> Tensor:
    if (labels < old).all() or (labels >= old).all():
        return IDENTITY
    correction = IDENTITY.clone().requires_grad_()
    per_class = 1 / labels.bincount(minlength=logits.shape[1]).clamp_min(1)
    optimizer = torch.optim.LBFGS([correction], max_iter=100, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(corrected(logits, correction, old), labels, weight=per_class)
        # A few validation samples may be separable, and the fit would then run off without this pull.
        loss = loss + 1e-2 * (correction - IDENTITY).square().sum()
        loss.backward()
        return loss

    optimizer.step(objective)
    return correction.detach()


class BiC(Trained):
    name, title = "bic", "BiC"
    citation = "Wu et al., 2019"
    look = "#CC79A7", "^"
    search = {"distillation": THREES}
    revision = 1

    class Settings(HerdedSettings):
        distillation: Weight = 1.0
        """Multiplies the odds of distillation against cross-entropy, which are old to new classes."""
        correct: bool = True
        """Fit the bias correction."""

    settings: Settings
    keeps = ("correction", "memory_held_out")
    correction = IDENTITY
    memory_held_out = torch.zeros(0, dtype=torch.bool)

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        return {"pycil": {"milestones": (60, 100, 140), "first_task": {}}}

    def before_task(self) -> None:
        tasks = len(self.counts)
        self.old, self.older = self.classes_after(tasks - 1), self.classes_after(max(tasks - 2, 0))
        self.share = distillation_share(self.settings.distillation, self.old, len(self.classes))

        # Only samples that were never trained on may validate: held out before, or new.
        unseen = F.pad(self.memory_held_out, (0, len(self.pool.task_rows)), value=True)
        most = max(1, int(VALIDATION_SHARE * self.settings.memory / len(self.classes)))
        self.held_out = torch.zeros_like(unseen)
        for rows in by_class(self.pool.labels):
            self.held_out[shuffle(rows[unseen[rows]])[: min(most, len(rows) // 2)]] = True

    def training_rows(self) -> Tensor:
        return self.pool.rows[~self.held_out]

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        taught = corrected(self.teacher(batch), self.correction, self.older)
        return self.share * distillation(logits, taught) + (1 - self.share) * super().loss(logits, batch)

    def after_task(self) -> None:
        self.correction = IDENTITY
        if self.settings.correct and self.held_out.any():
            logits = evaluate(self.net, self.pool.inputs[self.held_out])[:, : len(self.classes)].cpu()
            self.correction = fit_correction(logits, self.pool.labels[self.held_out], self.old)

    def remember(self) -> Tensor:
        features = evaluate(self.net, self.pool.inputs, features=True)

        def pick(rows: Tensor, count: int) -> Tensor:
            validation, training = rows[self.held_out[rows]][: count // 2], rows[~self.held_out[rows]]
            count -= len(validation)
            if self.settings.herding:
                return torch.cat([validation, training[herd(features[training], count)]])
            return torch.cat([validation, at_random(training, count)])

        kept = balanced(self.pool.labels, self.settings.memory, pick)
        self.memory_held_out = self.held_out[kept]
        return kept

    def scores(self, images: Tensor) -> Tensor:
        return corrected(super().scores(images), self.correction, self.classes_after(len(self.counts) - 1))

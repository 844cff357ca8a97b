"""DER++: replay the labels, and also the logits that each exemplar once got."""

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.checks import Weight
from esa.data.catalog import ByRecipe
from esa.engine.batches import Batch, beside, look_up
from esa.engine.ladders import THREES, TWOS
from esa.engine.learner import Setup
from esa.engine.network import evaluate
from esa.methods.er import ER


def logit_matching(logits: Tensor, stored: Tensor, known: Tensor | None) -> Tensor:
    """Mean squared error over the entries that `known` marks: classes that existed when a row was stored."""
    if known is None:
        return F.mse_loss(logits, stored)
    return (torch.where(known, logits - stored, 0).square().sum(1) / known.sum(1)).mean()


class DERpp(ER):
    name, title = "derpp", "DER++"
    citation = "Buzzega et al., 2020"
    look = "#332288", "8"
    # A reservoir holds few rare images, so the published β may give their labels too little weight.
    search = {"alpha": THREES, "beta": TWOS}
    revision = 1

    class Settings(ER.Settings):
        alpha: Weight = 0.1
        """The weight of matching the stored logits."""
        beta: Weight = 0.5
        """The weight of the replayed labels."""

    settings: Settings
    keeps = ("memory_logits", "memory_widths")
    memory_logits = torch.zeros(0, 0)
    memory_widths = torch.zeros(0, dtype=torch.long)

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        """Its authors' settings."""
        by_memory = {
            200: {"lr": 0.03, "memory_batch": 128, "alpha": 0.2, "beta": 1.0},
            500: {"lr": 0.03, "memory_batch": 10, "alpha": 1.0, "beta": 0.5},
            5120: {"lr": 0.1, "memory_batch": 64, "alpha": 0.2, "beta": 0.5},
        }
        return {
            "all": {"beta": 1.0} if setup.data.digits else {},
            "split-mnist": setup.for_nearest_memory(by_memory),
        }

    def before_task(self) -> None:
        super().before_task()
        width, incoming = max(len(self.classes), self.settings.outputs), len(self.pool.task_rows)
        padding = (0, width - self.memory_logits.shape[1], 0, incoming)
        self.stored = F.pad(self.memory_logits, padding).to(self.device)
        self.widths = F.pad(self.memory_widths, (0, incoming), value=width)
        known = torch.arange(width) < self.widths[:, None]
        self.known = None if known.all() else known.to(self.device)

    def replay(self) -> list[Tensor]:
        return super().replay() + super().replay()

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        stream, matched, relabelled = logits.split_with_sizes(batch.parts)
        labels = batch.labels.split_with_sizes(batch.parts)
        smoothing = self.settings.label_smoothing
        loss = F.cross_entropy(stream, labels[0], label_smoothing=smoothing)
        if batch.parts[1]:
            rows = batch.rows.split_with_sizes(batch.parts)[1]
            known = None if self.known is None else look_up(self.known, rows)
            loss = loss + self.settings.alpha * logit_matching(matched, look_up(self.stored, rows), known)
            loss = loss + self.settings.beta * F.cross_entropy(relabelled, labels[2], label_smoothing=smoothing)
        return loss

    def after_step(self, logits: Tensor, batch: Batch) -> None:
        if admitted := self.offer(batch):
            if batch.mixed:  # Those logits belong to a collage, not to the image that is kept.
                self.stored[admitted] = evaluate(self.net, self.pool.inputs[admitted])
            else:
                stream = batch.rows.tolist()
                places = torch.tensor([stream.index(row) for row in admitted])
                self.stored[beside(logits, batch.rows[places])] = look_up(logits, places)

    def remember(self) -> Tensor:
        kept = super().remember()
        self.memory_logits, self.memory_widths = self.stored[kept].cpu(), self.widths[kept]
        return kept

    def release(self) -> None:
        super().release()
        del self.stored, self.widths, self.known

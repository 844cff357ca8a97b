"""ESA on the shared loop: first the plain method, then a switch for each open point and each ablation."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from esa.engine import expert_probes
from esa.engine.batches import Batch, Drawing, balanced_draw, log_shares, look_up, shuffled_batches
from esa.engine.network import Head, evaluate
from esa.engine.settings import BalancedSettings
from esa.loss import class_weights, esa_loss
from esa.methods.er_balanced import BalancedReplay
from esa.model import Experts


class PlainESA(BalancedReplay):
    """The whole method. It keeps Replay's class-balanced memory, and predicts the highest merged logit."""

    def grow(self, task: int) -> None:
        if task == 1:
            self.net.head = Experts(self.net.width).to(self.device)
        assert isinstance(self.net.head, Experts)
        self.net.head.add(self.classes_after(task))

    def weighting(self) -> tuple[Tensor, Tensor, Tensor]:
        """The pool's rows in L_EA, those in L_SA, and w."""
        exemplar = self.pool.rows < self.pool.remembered
        kept = self.memory_labels.bincount(minlength=len(self.classes))
        return ~exemplar, exemplar, class_weights(self.counts[:-1].sum(0), kept)

    def before_task(self) -> None:
        self.in_ea, self.in_sa, self.w = (each.float().to(self.device) for each in self.weighting())

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        in_ea, in_sa = look_up(self.in_ea, batch.rows), look_up(self.in_sa, batch.rows)
        return esa_loss(logits, batch.labels, in_ea, in_sa, self.w)


class ESA(PlainESA):
    """With its settings at their defaults, it computes what the class above does."""

    name, title = "esa", "ESA"
    citation = "Mei and Hwang, 2024"
    look = "#D55E00", "o"
    role = "subject"
    revision = 1

    class Settings(BalancedSettings):
        weight_scale: Literal["one", "task", "size-ratio"] = "one"
        """P_T: 1, the task's number T, or the task's size over the memory's."""
        power: Annotated[float, Field(allow_inf_nan=False)] = 1.0
        """p in the rescaling (ν_1 / ν_i)^p; 0 switches it off."""
        voters: Literal["since", "held"] = "since"
        """Who votes on a class: every expert since it appeared, or those whose task held it."""
        old_experts: Literal["trained", "frozen"] = "trained"
        """Whether earlier experts go on learning."""
        new_expert: Literal["random", "merged"] = "random"
        """Where a new expert's rows for old classes start."""
        weighted: Literal["exemplars", "seen-classes"] = "exemplars"
        """j*, the samples in L_SA."""
        unweighted: Literal["task", "all"] = "task"
        """j, the samples in L_EA."""
        counted: Literal["earlier", "so-far"] = "earlier"
        """The tasks whose samples N counts."""
        batches: Drawing = "halves"
        """Task and memory shuffled together, or half a batch of each."""
        head: Literal["experts", "single", "reinitialised", "concatenated"] = "experts"
        """For ablations: one growing head, a fresh one each task, or experts for novel classes only."""
        balance: Literal["w", "none", "constant", "sampling", "logit-adjustment"] = "w"
        """For ablations: what takes the place of the weight w."""

    settings: Settings

    def grow(self, task: int) -> None:
        settings, classes = self.settings, self.classes_after(task)
        if settings.head == "reinitialised":
            self.net.head = Head(self.net.width).to(self.device)
        if settings.head in ("single", "reinitialised"):
            BalancedReplay.grow(self, task)
            return
        if not isinstance(self.net.head, Experts):
            self.net.head = Experts(self.net.width, settings.power, settings.old_experts == "frozen").to(
                self.device
            )
        votes = self.counts[task - 1, :classes] > 0 if settings.voters == "held" else torch.ones(classes)
        if settings.head == "concatenated":
            votes = torch.arange(classes) >= self.classes_after(task - 1)
        if votes.any():
            self.net.head.add(votes, from_merged=settings.new_expert == "merged")

    def weighting(self) -> tuple[Tensor, Tensor, Tensor]:
        settings, pool = self.settings, self.pool
        in_ea, in_sa, _ = super().weighting()
        if settings.unweighted == "all":
            in_ea = torch.ones_like(in_ea)
        if settings.weighted == "seen-classes":
            in_sa = pool.labels < self.classes_after(len(self.counts) - 1)

        samples = (self.counts if settings.counted == "so-far" else self.counts[:-1]).sum(0)
        kept = self.memory_labels.bincount(minlength=len(self.classes))
        scales = {"one": 1, "task": len(self.counts), "size-ratio": len(pool.task_rows) / max(pool.remembered, 1)}
        weights = class_weights(samples, kept, scales[settings.weight_scale])
        if settings.balance == "constant" and in_sa.any():
            weights = weights[pool.labels[in_sa]].mean().expand_as(weights)
        elif settings.balance != "w":
            in_ea, in_sa = torch.ones_like(in_ea), torch.zeros_like(in_sa)
        return in_ea, in_sa, weights

    def batches(self) -> Sequence[Tensor]:
        pool = self.pool
        if self.settings.balance == "sampling":
            return shuffled_batches(balanced_draw(pool.labels, len(pool.labels)), self.settings.batch)
        batches = super().batches()
        if self.settings.balance == "logit-adjustment":
            self.log_prior = log_shares(pool.labels, batches, len(self.classes)).to(self.device)
        return batches

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        logits = logits[:, : len(self.classes)]
        if self.settings.balance == "logit-adjustment":
            logits = logits + self.log_prior
        loss = super().loss(logits, batch)
        if smoothing := self.settings.label_smoothing:
            weights = look_up(self.in_ea, batch.rows) + look_up(self.in_sa, batch.rows) * self.w[batch.labels]
            loss = loss.lerp(-logits.log_softmax(1).mean(1) @ weights / weights.sum(), smoothing)
        return loss

    def other_scores(self, images: Tensor) -> dict[str, Tensor]:
        if not isinstance(self.net.head, Experts):
            return {}
        return expert_probes.partial_scores(self.net.head, evaluate(self.net, self.encode(images), features=True))

    def diagnostics(self) -> dict[str, Any]:
        if not isinstance(self.net.head, Experts) or not len(self.memory_labels):
            return {}
        features = evaluate(self.net, self.encode(self.memory_images), features=True)
        return expert_probes.describe(self.net.head, features, self.memory_labels)

"""CLS-ER: replay, kept consistent with two running averages of the network."""

import math
from copy import deepcopy

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.checks import Positive, Share, Weight
from esa.data.catalog import ByRecipe
from esa.engine.batches import Batch
from esa.engine.ladders import THREES
from esa.engine.learner import Setup
from esa.engine.network import Head, Network, evaluate
from esa.methods.er import ER
from esa.streams import rng


class CLSER(ER):
    name, title = "clser", "CLS-ER"
    citation = "Arani, Sarfraz and Zonooz, 2022"
    look = "#44AA99", "X"
    # The lag is our adaptation, so no paper offers a value for it.
    search = {"lag": THREES, "consistency": THREES}
    revision = 1

    class Settings(ER.Settings):
        consistency: Weight = 0.1
        """λ, the weight of agreeing with the better copy."""
        plastic_rate: Share = 0.8
        """The chance that a step updates the plastic copy."""
        stable_rate: Share = 0.6
        """The chance that a step updates the stable copy, which makes the predictions."""
        alpha: Share | None = None
        """How much of itself a copy keeps in an update; None derives it from `lag`."""
        lag: Positive = 0.5
        """How far the stable copy trails, in tasks. The paper's fixed α suits only long schedules."""

    settings: Settings
    keeps = ("plastic", "stable", "steps")
    plastic: Network
    stable: Network
    steps = 0

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        """Its authors' settings."""
        by_memory = {
            200: {"lr": 0.03, "memory_batch": 128},
            500: {"lr": 0.1, "memory_batch": 32},
            5120: {"lr": 0.1, "memory_batch": 32, "stable_rate": 0.8},
        }
        return {
            "all": {"plastic_rate": 1.0, "stable_rate": 0.9} if setup.data.digits else {},
            "split-mnist": {"consistency": 2.0, "alpha": 0.99} | setup.for_nearest_memory(by_memory),
        }

    def grow(self, task: int) -> None:
        if task == 1:
            self.plastic, self.stable = deepcopy(self.net), deepcopy(self.net)
        super().grow(task)
        for copy in (self.plastic, self.stable):
            assert isinstance(copy.head, Head) and isinstance(self.net.head, Head)
            known = len(copy.head.bias)
            copy.head.append(self.net.head.weight[known:], self.net.head.bias[known:])
            copy.requires_grad_(False)

    def before_task(self) -> None:
        super().before_task()
        settings = self.settings
        steps = settings.epochs * math.ceil(len(self.pool.task_rows) / settings.batch)
        from_lag = 1 - 1 / max(1, settings.stable_rate * settings.lag * steps)
        self.alpha = from_lag if settings.alpha is None else settings.alpha

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        loss = super().loss(logits, batch)
        stream, replayed = batch.parts
        if not replayed:
            return loss
        # These passes, in training mode, also give the copies their BatchNorm statistics.
        plastic, stable = self.plastic(batch.inputs[stream:]), self.stable(batch.inputs[stream:])
        truth = batch.labels[stream:, None]
        stable_is_surer = stable.softmax(1).gather(1, truth) > plastic.softmax(1).gather(1, truth)
        target = torch.where(stable_is_surer, stable, plastic)
        return loss + self.settings.consistency * F.mse_loss(logits[stream:], target)

    @torch.no_grad()
    def after_step(self, logits: Tensor, batch: Batch) -> None:
        super().after_step(logits, batch)
        self.steps += 1
        kept = min(1 - 1 / (self.steps + 1), self.alpha)
        for copy, chance in (
            (self.plastic, self.settings.plastic_rate),
            (self.stable, self.settings.stable_rate),
        ):
            if rng().random() < chance:
                for average, weights in zip(copy.parameters(), self.net.parameters(), strict=True):
                    average.lerp_(weights, 1 - kept)

    def after_task(self) -> None:
        if not self.settings.memory:  # No memory batch has given the stable copy its statistics.
            for own, working in zip(self.stable.buffers(), self.net.buffers(), strict=True):
                own.copy_(working)

    def scores(self, images: Tensor) -> Tensor:
        return evaluate(self.stable, self.encode(images))[:, : len(self.classes)].cpu()

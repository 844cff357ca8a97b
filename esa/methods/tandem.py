"""Tandem, our addition: networks that learn from replay, beside a closed-form head that cannot forget."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
from pydantic import Field, ValidationInfo, field_validator
from torch import Tensor
from torch.nn import functional as F

from esa.checks import Count, PositiveCount, Share, Weight
from esa.data.catalog import ByRecipe
from esa.engine.augment import pasted_and_blended
from esa.engine.batches import Batch, log_shares
from esa.engine.compact_lda import CompactLDA
from esa.engine.ladders import THREES
from esa.engine.learner import Setup
from esa.engine.loop import Trained
from esa.engine.memory import exemplars
from esa.engine.network import Head, Network, evaluate
from esa.engine.settings import HerdedSettings
from esa.engine.state import State
from esa.engine.teacher import distillation
from esa.stems import folded, two_layers
from esa.stems.folded import FoldedStem


def averaged(last: Tensor, earlier: Sequence[Tensor]) -> Tensor:
    """Each class's mean logit over the networks that know it.

    An earlier network never saw the later classes, so the last one says how likely its classes are as a group.
    """
    total, voters = last, torch.ones(last.shape[1])
    for logits in earlier:
        known = logits.shape[1]
        levelled = logits + (last[:, :known] - logits).mean(1, keepdim=True)
        total = total + F.pad(levelled, (0, last.shape[1] - known))
        voters = voters + (torch.arange(last.shape[1]) < known)
    return total / voters


class Tandem(Trained):
    name, title = "tandem", "Tandem"
    look = "#004488", "$T$"
    search = {"distillation": THREES}
    revision = 1

    class Settings(HerdedSettings):
        filters: PositiveCount = Field(284, le=384)
        """The first layer's filters in the head's stem. The head's bytes grow with their square."""
        mirror: bool = True
        """Add the stem's features of each image's mirror image."""
        ridge: float = Field(1000.0, ge=1, le=1e8)
        """What the head adds to the scatter in every direction, as if from this many images of pure noise."""
        distillation: Weight = 3.0
        """The weight of distillation from the previous task's network; 0 switches it off."""
        mixing: Share = Field(0.0, le=0.5)
        """The share of each batch that gets CutMix. As many other images get mixup."""
        earlier: Count = Field(3, le=20)
        """How many earlier tasks' networks are kept, to score beside the last."""
        share: Share = 0.5
        """The networks' share in a score. The rest is the head's."""

        @field_validator("mixing")
        @classmethod
        def _mixes_pixels(cls, value: float, info: ValidationInfo) -> float:
            return cls._needs_pixels(value, info)

        @property
        def alters_inputs(self) -> bool:
            return super().alters_inputs or self.mixing > 0

    settings: Settings
    keeps = ("head_stem", "lda", "earlier_weights")
    earlier_weights: Sequence[State] = ()
    """In bfloat16, the most recent first."""

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        return {"deep": {"mixing": 0.4}}  # Mixed images are part of the method, and need pixels.

    @classmethod
    def stem_revision(cls, settings: Any) -> int:
        return super().stem_revision(settings) + (two_layers.REVISION - 1) + (folded.REVISION - 1)

    # The head meets each image once, through a stem that never changes.

    def start(self, images: Tensor) -> None:
        super().start(images)
        self._create_head(classes=0)
        self.fit_stem(self.head_stem, images)

    def rebuild(self) -> None:
        super().rebuild()
        self._create_head(len(self.classes))
        vars(self).pop("earlier_networks", None)

    def _create_head(self, classes: int) -> None:
        settings = self.settings
        stem = FoldedStem(self.image_shape[0], settings.filters, settings.mirror, settings.align_objects)
        self.head_stem, self.lda = stem.to(self.device), CompactLDA(stem.width, settings.ridge, classes)

    def before_task(self) -> None:
        rows = self.pool.task_rows
        features = self.stem_features(self.head_stem, self.pool.images[rows])
        self.lda.add(features, self.pool.labels[rows], len(self.classes))
        self._keep_teacher()

    # The network learns as that of ESA+ does, with one head, and on mixed images.

    def _keep_teacher(self) -> None:
        if self.teacher.net is not None:
            weights = deepcopy(self.teacher.net).bfloat16().state_dict()
            self.earlier_weights = [weights, *self.earlier_weights][: self.settings.earlier]
            vars(self).pop("earlier_networks", None)

    def batches(self) -> Sequence[Tensor]:
        batches = super().batches()
        self.log_prior = log_shares(self.pool.labels, batches, len(self.classes)).to(self.device)
        return batches

    def load(self, parts: list[Tensor]) -> Batch:
        batch = super().load(parts)
        if self.settings.mixing:
            shares = F.one_hot(batch.labels, len(self.classes)).float()
            batch.inputs, batch.labels = pasted_and_blended(batch.inputs, shares, self.settings.mixing)
        return batch

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        adjusted = super().loss(logits[:, : len(self.classes)] + self.log_prior, batch)
        return adjusted + self.settings.distillation * distillation(logits, self.teacher(batch))

    def remember(self) -> Tensor:
        return exemplars(self)

    # They score together.

    @cached_property
    def earlier_networks(self) -> list[Network]:
        networks = [deepcopy(self.net) for _ in self.earlier_weights]
        for network, weights in zip(networks, self.earlier_weights, strict=True):
            network.head = Head(network.width).to(self.device)
            network.head.append(weights["head.weight"], weights["head.bias"])
            network.load_state_dict(weights)
        return networks

    def _parts(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The scores of the head, of the last network, and of all networks."""
        inputs = self.encode(images)
        last = evaluate(self.net, inputs)[:, : len(self.classes)].cpu()
        earlier = [evaluate(network, inputs)[:, : len(self.classes)].cpu() for network in self.earlier_networks]
        return self.lda(self.stem_features(self.head_stem, images)), last, averaged(last, earlier)

    def scores(self, images: Tensor) -> Tensor:
        head, _, networks = self._parts(images)
        return head.lerp(networks, self.settings.share)

    def other_scores(self, images: Tensor) -> dict[str, Tensor]:
        head, last, networks = self._parts(images)
        both = head.lerp(last, self.settings.share)
        return {"head": head, "last network": last, "networks": networks, "head and last network": both}

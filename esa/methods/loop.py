"""The one training loop. A method overrides the hooks that set it apart; with none, it is fine-tuning."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from pydantic import Field, ValidationInfo, field_validator
from torch import Tensor
from torch.nn import functional as F

from esa import backbones
from esa.checks import Count, Positive, PositiveCount, Share, Weight
from esa.hardware import has_bfloat16
from esa.methods.augment import Augmentation, augmented, cutmix
from esa.methods.learner import seeded
from esa.methods.network import Head, Network, evaluate
from esa.methods.schedule import Schedule, rate
from esa.methods.stemmed import Stemmed
from esa.stems.patches import PatchStem
from esa.stems.stem import Stem

REVISION = 1
NO_ROWS = torch.zeros(0, dtype=torch.long)


@dataclass(frozen=True)
class Pool:
    """All that a learner may see during a task: its memory, then the task. Batches are rows of it."""

    images: Tensor
    inputs: Tensor
    """What the network takes, on its device: the images, or the stem's features."""
    labels: Tensor
    remembered: int

    @property
    def rows(self) -> Tensor:
        return torch.arange(len(self.labels))

    @property
    def memory_rows(self) -> Tensor:
        return torch.arange(self.remembered)

    @property
    def task_rows(self) -> Tensor:
        return torch.arange(self.remembered, len(self.labels))


@dataclass(slots=True)
class Batch:
    inputs: Tensor
    labels: Tensor
    rows: Tensor
    parts: list[int]
    """The sizes of the stream batch and of each replayed batch after it."""
    mixed: bool = False


class Trained(Stemmed):
    """A network trained by SGD, task after task."""

    class Settings(Stemmed.Settings):
        network: backbones.Name = "mlp"
        """The backbone. "patches" and "pretrained" are a fixed stem under one trained layer."""
        lr: Positive = 0.05
        """The highest learning rate."""
        epochs: PositiveCount = 5
        """Passes over each task."""
        batch: PositiveCount = 128
        """Samples per step, before any replayed batch is added."""
        momentum: Share = Field(0.9, lt=1)
        """Nesterov momentum."""
        weight_decay: Weight = 1e-3
        """The L2 penalty of SGD."""
        schedule: Schedule = "cosine"
        """How the learning rate moves within a task."""
        clip: Weight = 0.0
        """The largest gradient norm; 0 for no limit."""
        augment: Augmentation = "none"
        """Random crops, and mirroring, of each batch."""
        cutmix: Share = 0.0
        """The share of batches that get CutMix."""
        mixed_precision: bool = True
        """Run the backbone in bfloat16 where the hardware has it."""
        outputs: Count = 0
        """The number of classes, where a protocol gives it ahead; 0 grows the head."""

        @field_validator("augment", "cutmix")
        @classmethod
        def _needs_pixels(cls, value: Any, info: ValidationInfo) -> Any:
            if info.data.get("network") in ("patches", "pretrained") and value not in ("none", 0):
                raise ValueError("a fixed stem's features are computed once; use recipe 'convnet'")
            return value

        @field_validator("network")
        @classmethod
        def _matches_weights(cls, value: str, info: ValidationInfo) -> str:
            if (value == "pretrained") != bool(info.data.get("weights")):
                raise ValueError("weights and the network 'pretrained' go together; use recipe 'pretrained'")
            return value

    settings: Settings
    keeps: ClassVar[tuple[str, ...]] = ("net", "memory_images", "memory_labels")
    net: Network
    pool: Pool

    def update(self, images: Tensor, labels: Tensor) -> None:
        if len(self.counts) == 1:
            self.start(images)
        # Seeded apart from the stem, so that every method begins from the same random numbers.
        with seeded(self.seed, "training", len(self.counts)):
            if len(self.counts) == 1:
                self.net = self.new_network()
            self.grow(len(self.counts))
            self.pool = self.gather(images, labels)
            self.before_task()
            self.train()
            self.after_task()
            kept = self.remember()
        self.memory_images, self.memory_labels = self.pool.images[kept], self.pool.labels[kept]
        self.release()

    def train(self) -> None:
        settings = self.settings
        optimizer = torch.optim.SGD(
            [weights for weights in self.net.parameters() if weights.requires_grad],
            settings.lr,
            settings.momentum,
            weight_decay=settings.weight_decay,
            nesterov=settings.momentum > 0,
            fused=self.device.type != "mps",
        )
        self.net.train()
        for self.epoch in range(settings.epochs):
            batches = self.batches()
            for step, rows in enumerate(batches):
                done = self.epoch + (step + 0.5) / len(batches)
                optimizer.param_groups[0]["lr"] = settings.lr * rate(settings.schedule, done, settings.epochs)
                self.step(self.load([rows, *self.replay()]), optimizer)
                self.on_progress(done / settings.epochs)
        self.net.zero_grad()

    def step(self, batch: Batch, optimizer: torch.optim.Optimizer) -> None:
        if self.settings.cutmix and random.random() < self.settings.cutmix:
            batch.inputs, partners, own = cutmix(batch.inputs, batch.parts)
            batch.mixed = True
            pasted = replace(batch, labels=batch.labels[partners], rows=batch.rows[partners])
            logits = self.net(batch.inputs)
            loss = own * self.loss(logits, batch) + (1 - own) * self.loss(logits, pasted)
        else:
            logits = self.net(batch.inputs)
            loss = self.loss(logits, batch)
        for weights in optimizer.param_groups[0]["params"]:
            weights.grad = None
        loss.backward()
        self.after_backward()
        if self.settings.clip:
            torch.nn.utils.clip_grad_norm_(self.net.parameters(), self.settings.clip)
        optimizer.step()
        self.after_step(logits.detach(), batch)

    # The hooks, in the order in which they are called.

    def grow(self, task: int) -> None:
        """Make room for the classes of `task`, counted from 1."""
        assert isinstance(self.net.head, Head)
        self.net.head.grow(max(self.classes_after(task), self.settings.outputs), xavier=bool(self.settings.outputs))

    def before_task(self) -> None:
        """The pool is ready, and no step has been taken."""

    def batches(self) -> Sequence[Tensor]:
        """One epoch, as rows of the pool. By default the task and the memory, shuffled together."""
        return shuffled_batches(self.pool.rows, self.settings.batch)

    def replay(self) -> list[Tensor]:
        """More rows for the coming step."""
        return []

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return F.cross_entropy(logits, batch.labels)

    def after_backward(self) -> None:
        """The gradients are in place, and the weights have not moved."""

    def after_step(self, logits: Tensor, batch: Batch) -> None:
        """The weights have moved. The logits are from before that."""

    def after_task(self) -> None:
        """Training is over, and the pool is still there."""

    def remember(self) -> Tensor:
        """The rows of the pool to keep."""
        return NO_ROWS

    def release(self) -> None:
        """Let go of everything that holds the task's data."""
        del self.pool

    def scores(self, images: Tensor) -> Tensor:
        return evaluate(self.net, self.encode(images))[:, : len(self.classes)].cpu()

    # What the hooks stand on.

    def start(self, images: Tensor) -> None:
        super().start(images)
        self.memory_images, self.memory_labels = images[NO_ROWS], NO_ROWS

    def rebuild(self) -> None:
        super().rebuild()
        self.net = self.new_network()
        for task in range(1, len(self.counts) + 1):
            self.grow(task)

    def own_stem(self) -> Stem | None:
        return PatchStem(self.image_shape) if self.settings.network == "patches" else None

    def new_network(self) -> Network:
        body, width = backbones.build(self.settings.network, [self.stem.width] if self.stem else self.image_shape)
        return Network(body, width, self.settings.mixed_precision and has_bfloat16(self.device)).to(self.device)

    def gather(self, images: Tensor, labels: Tensor) -> Pool:
        images, labels = torch.cat([self.memory_images, images]), torch.cat([self.memory_labels, labels])
        return Pool(images, self.encode(images).to(self.device), labels, len(self.memory_labels))

    def load(self, parts: list[Tensor]) -> Batch:
        rows = torch.cat(parts) if len(parts) > 1 else parts[0]
        inputs = augmented(self.pool.inputs.index_select(0, rows.to(self.device)), self.settings.augment)
        labels = self.pool.labels.index_select(0, rows).to(self.device)
        return Batch(inputs, labels, rows, [part.shape[0] for part in parts])


def shuffle(rows: Tensor) -> Tensor:
    return rows[torch.randperm(len(rows))]


def shuffled_batches(rows: Tensor, size: int) -> Sequence[Tensor]:
    """Batches of nearly equal size, so that no leftover sample takes a whole step."""
    return shuffle(rows).tensor_split(math.ceil(len(rows) / size)) if len(rows) else []


def half_and_half(pool: Pool, size: int) -> Sequence[Tensor]:
    """One pass over the task, each batch matched by as many exemplars from the cycled memory.

    `size` counts the task's samples, as in ER, so both take the same number of steps.
    """
    if not pool.remembered:
        return shuffled_batches(pool.rows, size)
    stream = shuffled_batches(pool.task_rows, size)
    needed = len(pool.task_rows)
    cycled = torch.cat([shuffle(pool.memory_rows) for _ in range(math.ceil(needed / pool.remembered))])
    return [torch.cat(pair) for pair in zip(stream, cycled[:needed].tensor_split(len(stream)), strict=True)]

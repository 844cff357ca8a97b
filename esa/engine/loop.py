"""The one training loop. A method overrides the hooks that set it apart; with none, it is fine-tuning."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from esa.engine import optimizers
from esa.engine.augment import augmented, cutmix
from esa.engine.autoaugment import Views
from esa.engine.batches import NO_ROWS, Batch, Pool, beside, half_and_half, look_up, shuffled_batches
from esa.engine.network import Head, Network, evaluate, new_backbone, training_only
from esa.engine.schedule import rate
from esa.engine.settings import ON_A_STEM, LoopSettings
from esa.engine.stemmed import Stemmed
from esa.engine.teacher import Teacher
from esa.hardware import has_bfloat16
from esa.stems.patches import PatchStem
from esa.stems.stem import Stem
from esa.streams import OwnDraws, rng, seeded

REVISION = 1
Epoch = Callable[[], Sequence[Tensor]]


class Trained(Stemmed):
    """A network trained by gradient descent, task after task."""

    Settings: TypeAlias = LoopSettings
    settings: LoopSettings
    keeps: ClassVar[tuple[str, ...]] = ("net", "memory_images", "memory_labels")
    net: Network
    pool: Pool
    teacher: Teacher
    """The network as it stood at the end of the last task."""

    def update(self, images: Tensor, labels: Tensor) -> None:
        task = len(self.counts)
        if task == 1:
            self.start(images)
        # Copied before any hook has run, so that no teacher can include an untrained part.
        previous = deepcopy(self.net) if task > 1 else None
        # Seeded apart from the stem, so that every method begins from the same random numbers.
        with seeded(self.seed, "training", task):
            self.prepare_network(fresh=task == 1)
            self.pool = self.gather(images, labels)
            fixed_inputs = None if self.settings.alters_inputs else self.pool.inputs
            self.teacher = Teacher(previous, self.classes_after(task - 1), fixed_inputs)
            self.before_task()
            self.train()
            self.after_task()
            kept = self.remember()
        self.memory_images, self.memory_labels = self.pool.images[kept], self.pool.labels[kept]
        self.release()
        del self.teacher
        vars(self).pop("_views", None)

    def train(self) -> None:
        settings = self.settings
        optimizer = self.new_optimizer(self.parameter_groups(), settings)
        self.net.train()
        for rows, done in self.scheduled(optimizer, self.batches, settings):
            self.step(self.load([rows, *self.replay()]), optimizer)
            self.on_progress(done)
        self.net.zero_grad()

    def step(self, batch: Batch, optimizer: torch.optim.Optimizer) -> None:
        if self.settings.cutmix and rng().random() < self.settings.cutmix:
            batch.inputs, partners, own = cutmix(batch.inputs, batch.parts)
            batch.mixed = True
            logits = self._forward(batch)
            pasted = replace(batch, labels=look_up(batch.labels, partners), rows=batch.rows[partners])
            loss = own * self.loss(logits, batch) + (1 - own) * self.loss(logits, pasted)
        else:
            logits = self._forward(batch)
            loss = self.loss(logits, batch)
        trained = [weights for group in optimizer.param_groups for weights in group["params"]]
        for weights in trained:
            weights.grad = None
        loss.backward()
        self.after_backward()
        if self.settings.clip:
            nn.utils.clip_grad_norm_(trained, self.settings.clip)
        optimizer.step()
        self.after_step(logits.detach(), batch)

    # The hooks, in the order in which they are called.

    def grow(self, task: int) -> None:
        """Make room for the classes of `task`, counted from 1. The backbone may grow too, with `net.widen`."""
        assert isinstance(self.net.head, Head)
        self.net.head.grow(max(self.classes_after(task), self.settings.outputs), xavier=bool(self.settings.outputs))

    def before_task(self) -> None:
        """The pool and the teacher are ready, and no step has been taken."""

    def parameter_groups(self) -> list[optimizers.Group]:
        """What to train, as torch's groups. The schedule scales each group's own `lr`."""
        return [{"params": self.net.parameters()}]

    def training_rows(self) -> Tensor:
        """The rows of the pool to train on."""
        return self.pool.rows

    def batches(self) -> Sequence[Tensor]:
        """One epoch, as rows of the pool."""
        if self.settings.batches == "halves":
            return half_and_half(self.pool, self.settings.batch, self.training_rows())
        return shuffled_batches(self.training_rows(), self.settings.batch)

    def replay(self) -> list[Tensor]:
        """More rows for the coming step."""
        return []

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """`batch.features` holds the features, and `self.teacher` the last task's network."""
        return F.cross_entropy(logits, batch.labels, label_smoothing=self.settings.label_smoothing)

    def after_backward(self) -> None:
        """The gradients are in place, and the weights have not moved."""

    def after_step(self, logits: Tensor, batch: Batch) -> None:
        """The weights have moved. The logits are from before that."""

    def after_task(self) -> None:
        """Training is over, and the pool is still there. This is the place for `second_stage`."""

    def remember(self) -> Tensor:
        """The rows of the pool to keep."""
        return NO_ROWS

    def release(self) -> None:
        """Let go of everything that holds the task's data."""
        del self.pool

    def scores(self, images: Tensor) -> Tensor:
        return evaluate(self.net, self.encode(images))[:, : len(self.classes)].cpu()

    # What the hooks stand on.

    def second_stage(
        self,
        parameters: Iterable[nn.Parameter],
        batches: Epoch,
        loss: Callable[[Tensor, Batch], Tensor],
        *,
        features: Tensor | None = None,
        **changes: Any,
    ) -> None:
        """Train only these parameters, with the network in evaluation mode and without the hooks of a step.

        `batches` gives an epoch's rows. `changes` replace settings of the optimiser and the schedule, such as lr.
        With the pool's `features`, a stage that trains only the head skips the backbone, and so augmentation.
        """
        settings, parameters = self.settings.parse(dict(self.settings) | changes), list(parameters)
        with training_only(self.net, parameters):
            optimizer = self.new_optimizer([{"params": parameters}], settings)
            for rows, _ in self.scheduled(optimizer, batches, settings):
                batch = self.load([rows])
                if features is None:
                    logits = self._forward(batch)
                else:
                    batch.features = look_up(features, rows)
                    logits = self.net.head(batch.features)
                loss(logits, batch).backward()
                optimizer.step()
                optimizer.zero_grad()

    def new_optimizer(self, groups: list[optimizers.Group], settings: LoopSettings) -> torch.optim.Optimizer:
        hidden, bfloat16 = set(self.net.body.parameters()), settings.mixed_precision and has_bfloat16(self.device)
        return optimizers.build(
            settings.optimizer, groups, hidden, settings.lr, settings.momentum, settings.weight_decay, bfloat16
        )

    def scheduled(
        self, optimizer: torch.optim.Optimizer, batches: Epoch, settings: LoopSettings
    ) -> Iterator[tuple[Tensor, float]]:
        """Each step's rows and the share of the steps done, with the learning rates set for that step."""
        highest = [(group, group["lr"]) for group in optimizer.param_groups]
        for self.epoch in range(settings.epochs):
            for step, rows in enumerate(epoch := batches()):
                done = self.epoch + (step + 0.5) / len(epoch)
                share = rate(settings.schedule, done, settings.epochs, settings.milestones, settings.warm_up)
                for group, lr in highest:
                    group["lr"] = lr * share
                yield rows, done / settings.epochs
            vars(self).pop("_views", None)
            self.on_epoch()

    def _forward(self, batch: Batch) -> Tensor:
        # Caught at the head, because a user's network may have a forward pass of its own.
        with self.net.head.register_forward_pre_hook(lambda _, given: setattr(batch, "features", given[0])):
            return self.net(batch.inputs)

    def start(self, images: Tensor) -> None:
        super().start(images)
        self.memory_images, self.memory_labels = images[NO_ROWS], NO_ROWS

    def prepare_network(self, fresh: bool) -> None:
        with OwnDraws():
            if fresh:
                self.net = self.new_network()
            self._make_room(len(self.counts))

    def _make_room(self, task: int) -> None:
        if self.settings.fresh_head and task > 1:
            self.net.head = Head(self.net.width).to(self.device)
        self.grow(task)

    def rebuild(self) -> None:
        super().rebuild()
        self.net = self.new_network()
        for task in range(1, len(self.counts) + 1):
            self._make_room(task)

    def own_stem(self) -> Stem | None:
        if self.settings.network != "patches":
            return None
        return PatchStem(self.image_shape, upend=self.settings.align_objects)

    @classmethod
    def stem_revision(cls, settings: Any) -> int:
        return super().stem_revision(settings) if settings.network in ON_A_STEM else 1

    def new_network(self) -> Network:
        body, width = new_backbone(self.settings.network, [self.stem.width] if self.stem else self.image_shape)
        net = Network(body, width, self.settings.mixed_precision and has_bfloat16(self.device))
        net.mirrored = self.settings.mirror_scores
        return net.to(self.device)

    def gather(self, images: Tensor, labels: Tensor) -> Pool:
        images, labels = torch.cat([self.memory_images, images]), torch.cat([self.memory_labels, labels])
        return Pool(images, self.encode(images).to(self.device), labels, len(self.memory_labels))

    def load(self, parts: list[Tensor]) -> Batch:
        rows = torch.cat(parts) if len(parts) > 1 else parts[0]
        inputs = self._views[rows] if self.settings.autoaugment else look_up(self.pool.inputs, rows)
        inputs = augmented(inputs, self.settings.augment)
        labels = beside(inputs, look_up(self.pool.labels, rows))
        return Batch(inputs, labels, rows, [part.shape[0] for part in parts])

    @cached_property
    def _views(self) -> Views:
        return Views(self.pool, halves=self.settings.batches == "halves")

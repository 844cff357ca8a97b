"""The settings of the loop, which reach every method that trains."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from esa import backbones
from esa.checks import MAX_CLASSES, MAX_EPOCHS, Count, Positive, PositiveCount, Share, Weight, added, unknown
from esa.engine import optimizers
from esa.engine.augment import Augmentation
from esa.engine.batches import Drawing
from esa.engine.from_file import is_file
from esa.engine.schedule import Schedule
from esa.engine.stemmed import Stemmed

ON_A_STEM = ("patches", "pretrained")
FOR_THE_FIRST_TASK = {
    *("optimizer", "lr", "momentum", "weight_decay", "clip"),
    *("epochs", "batch", "schedule", "milestones", "warm_up"),
}


def overridden(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A changed optimiser leaves the old rate behind, since a rate that suits one would wreck another."""
    optimizer = values.get("optimizer", "sgd")
    keeps_rate = changes.get("optimizer", optimizer) == optimizer
    return {name: value for name, value in values.items() if keeps_rate or name != "lr"} | dict(changes)


def _known_network(name: str) -> str:
    if name not in get_args(backbones.Name) and not is_file(name):
        raise unknown("network", name, [*get_args(backbones.Name), "a path ending in .py"])
    return name


class LoopSettings(Stemmed.Settings):
    network: Annotated[str, AfterValidator(_known_network)] = "mlp"
    """The backbone, or a Python file that defines one. "patches" and "pretrained" are a stem under one layer."""
    optimizer: optimizers.Name = added("sgd")
    """SGD, AdamW, Muon, or Muon with weights of a fixed length."""
    lr: Positive = Field(default_factory=lambda given: optimizers.USUAL_RATES[given.get("optimizer", "sgd")])
    """The highest learning rate; by default the optimiser's usual one."""
    epochs: PositiveCount = Field(5, le=MAX_EPOCHS)
    """Passes over each task."""
    batch: PositiveCount = 128
    """Samples per step, before any replayed batch is added."""
    batches: Drawing = added("shuffled")
    """Task and memory shuffled together, or each batch of the task matched by as many exemplars."""
    momentum: Share = Field(0.9, lt=1)
    """Nesterov momentum, or AdamW's first β."""
    weight_decay: Weight = 1e-3
    """The L2 penalty of SGD, or the decoupled decay of AdamW and Muon."""
    schedule: Schedule = "cosine"
    """How the learning rate moves within a task."""
    milestones: tuple[Count, ...] = added(())
    """The epochs at which the schedule "steps" divides the rate by ten."""
    warm_up: Count = added(0)
    """The first epochs, in which the rate climbs to the schedule's. "cosine" and "linear" climb by themselves."""
    first_task: dict[str, Any] = added({})
    """Other settings of the optimiser, the batch and the schedule, for the first task alone."""
    clip: Weight = 0.0
    """The largest gradient norm; 0 for no limit."""
    label_smoothing: Share = added(0.0)
    """The share of each label that is spread over all classes."""
    augment: Augmentation = "none"
    """Random crops, and mirroring, of each batch."""
    autoaugment: bool = added(False)
    """Add AutoAugment's policy for CIFAR-10."""
    cutmix: Share = 0.0
    """The share of batches that get CutMix."""
    mirror_scores: bool = added(False)
    """Outside training, average the network's answers for each image and its mirror image."""
    score_each_task: bool = added(True)
    """Score after every task. Otherwise only after the last, which is all that a tuning trial needs."""
    score_each_epoch: bool = added(False)
    """Also score after each epoch of the last task, to see what reporting the best one would add."""
    fresh_head: bool = added(False)
    """Replace the head with a random one at every task, as Rainbow Memory's code does."""
    mixed_precision: bool = True
    """Run the backbone in bfloat16 where the hardware has it."""
    outputs: Count = Field(0, le=MAX_CLASSES)
    """The number of classes, where a protocol gives it ahead; 0 grows the head."""

    @field_validator("augment", "autoaugment", "cutmix", "mirror_scores")
    @classmethod
    def _needs_pixels(cls, value: Any, info: ValidationInfo) -> Any:
        if info.data.get("network") in ON_A_STEM and value not in ("none", 0):
            raise ValueError("a fixed stem's features are computed once; use recipe 'convnet'")
        return value

    @field_validator("network")
    @classmethod
    def _matches_weights(cls, value: str, info: ValidationInfo) -> str:
        if (value == "pretrained") != bool(info.data.get("weights")):
            raise ValueError("weights and the network 'pretrained' go together; use recipe 'pretrained'")
        return value

    @field_validator("first_task")
    @classmethod
    def _names_settings(cls, values: dict[str, Any]) -> dict[str, Any]:
        for name in values.keys() - FOR_THE_FIRST_TASK:
            raise unknown("setting", name, FOR_THE_FIRST_TASK)
        if values:
            LoopSettings.parse(values)
        return values

    def in_task(self, task: int) -> Self:
        if task > 1 or not self.first_task:
            return self
        return self.parse(overridden(dict(self), self.first_task))

    def idle(self) -> dict[str, str]:
        schedules = self.schedule, self.first_task.get("schedule")
        return super().idle() | ({} if "steps" in schedules else {"milestones": 'the schedule "steps"'})

    @property
    def alters_inputs(self) -> bool:
        return self.augment != "none" or self.autoaugment or self.cutmix > 0


class BalancedSettings(LoopSettings):
    """For a method whose memory is class-balanced."""

    herding: bool = added(False)
    """Choose exemplars by herding, not at random."""


class HerdedSettings(BalancedSettings):
    """For one whose authors herd."""

    herding: bool = added(True)
    """Choose exemplars by herding, not at random."""

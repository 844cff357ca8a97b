"""Distillation from the network as it stood after the previous task."""

from collections.abc import Callable
from copy import deepcopy

from torch import Tensor
from torch.nn import functional as F

from esa.methods.loop import Batch, Trained
from esa.methods.network import evaluate

TEMPERATURE = 2


def teacher_of(learner: Trained) -> Callable[[Batch], Tensor]:
    """The learner's present logits for its old classes, frozen."""
    old = learner.classes_after(len(learner.counts) - 1)
    if not old:
        return lambda batch: batch.inputs.new_zeros(len(batch.rows), 0).float()
    if learner.settings.augment == "none" and not learner.settings.cutmix:
        # The inputs never change, so one pass serves every epoch.
        logits = evaluate(learner.net, learner.pool.inputs)[:, :old]
        return lambda batch: logits[batch.rows]
    frozen = deepcopy(learner.net).eval()
    return lambda batch: evaluate(frozen, batch.inputs)[:, :old]


def distillation(logits: Tensor, taught: Tensor) -> Tensor:
    """Cross-entropy between the softened predictions, over the teacher's classes only."""
    student = F.log_softmax(logits[:, : taught.shape[1]] / TEMPERATURE, 1)
    return -(F.softmax(taught / TEMPERATURE, 1) * student).sum(1).mean()

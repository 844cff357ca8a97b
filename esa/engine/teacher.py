"""Distillation from the network as it stood at the end of the last task."""

from functools import cached_property

from torch import Tensor
from torch.nn import functional as F

from esa.engine.batches import Batch, look_up
from esa.engine.network import Network, evaluate

TEMPERATURE = 2
MOST_DISTILLATION = 0.9  # A task without new classes would otherwise ignore its labels.


class Teacher:
    """The last task's network, frozen. In the first task `net` is None, and its answers have no columns."""

    def __init__(self, net: Network | None, classes: int, fixed_inputs: Tensor | None) -> None:
        self.net = net if net is None else net.eval().requires_grad_(False)
        if net is not None:
            net.mirrored = False  # It answers for the very view that the student sees.
        self.classes, self._fixed_inputs = classes, fixed_inputs

    def __call__(self, batch: Batch) -> Tensor:
        """Its logits for the classes that it knew."""
        if self._fixed_inputs is None:
            return self._answers(batch.inputs)[:, : self.classes]
        return look_up(self._all_logits, batch.rows)

    def features(self, batch: Batch) -> Tensor:
        """What its backbone makes of the batch."""
        return self._answers(batch.inputs, features=True)

    @cached_property
    def _all_logits(self) -> Tensor:
        """Where the inputs never change, one pass serves every epoch."""
        assert self._fixed_inputs is not None
        return self._answers(self._fixed_inputs)[:, : self.classes]

    def _answers(self, inputs: Tensor, features: bool = False) -> Tensor:
        return (
            inputs.new_zeros(len(inputs), 0).float() if self.net is None else evaluate(self.net, inputs, features)
        )


def distillation(logits: Tensor, taught: Tensor) -> Tensor:
    """Cross-entropy between the softened predictions, over the teacher's classes only."""
    student = F.log_softmax(logits[:, : taught.shape[1]] / TEMPERATURE, 1)
    return -(F.softmax(taught / TEMPERATURE, 1) * student).sum(1).mean()


def distillation_share(weight: float, old: int, classes: int) -> float:
    """Distillation's share of the loss, where its odds against cross-entropy are `weight` × old to new classes."""
    odds = weight * old
    return min(odds / (odds + classes - old), MOST_DISTILLATION) if odds else 0.0

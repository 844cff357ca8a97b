"""ER-ACE: the task's samples compete only among the classes of their own batch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.engine.batches import Batch
from esa.engine.memory import balanced
from esa.methods.er import ER


def among_present(logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    """Cross-entropy over the classes that the labels hold, so that no other class is pushed down."""
    present, places = labels.unique(return_inverse=True)
    return F.cross_entropy(logits[:, present], places, label_smoothing=smoothing)


class ERACE(ER):
    name, title = "er_ace", "ER-ACE"
    citation = "Caccia et al., 2022"
    look = "#44AA99", ">"
    search = {"balanced": (False, True)}
    revision = 1

    class Settings(ER.Settings):
        balanced: bool = False
        """Replay from a class-balanced memory, chosen as the task begins. Otherwise from a reservoir."""

    settings: Settings

    def before_task(self) -> None:
        super().before_task()
        if self.settings.balanced:
            self.reservoir.slots = balanced(self.pool.labels, self.settings.memory).tolist()

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        stream, smoothing = batch.parts[0], self.settings.label_smoothing
        if len(self.counts) == 1 or stream == len(logits):
            return super().loss(logits, batch)
        (own, replayed), (labels, replayed_labels) = (torch.split(x, batch.parts) for x in (logits, batch.labels))
        replay = F.cross_entropy(replayed, replayed_labels, label_smoothing=smoothing)
        return among_present(own, labels, smoothing) + replay

    def offer(self, batch: Batch) -> list[int]:
        return [] if self.settings.balanced else super().offer(batch)

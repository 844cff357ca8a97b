"""ER-ACE: the task's samples compete only among the classes of their own batch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.engine.batches import Batch
from esa.engine.memory import exemplars
from esa.engine.settings import BalancedSettings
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

    class Settings(ER.Settings, BalancedSettings):
        balanced: bool = False
        """Replay from a class-balanced memory, chosen as the task begins. Otherwise from a reservoir."""

        @property
        def uses_reservoir(self) -> bool:
            return not (self.balanced or self.herding)  # Only a class-balanced memory can be herded.

    settings: Settings

    def before_task(self) -> None:
        super().before_task()
        if not self.settings.uses_reservoir:
            self.reservoir.slots = exemplars(self).tolist()

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        stream, smoothing = batch.parts[0], self.settings.label_smoothing
        if len(self.counts) == 1 or stream == len(logits):
            return super().loss(logits, batch)
        (own, replayed), (labels, replayed_labels) = (torch.split(x, batch.parts) for x in (logits, batch.labels))
        replay = F.cross_entropy(replayed, replayed_labels, label_smoothing=smoothing)
        return among_present(own, labels, smoothing) + replay

    def offer(self, batch: Batch) -> list[int]:
        return super().offer(batch) if self.settings.uses_reservoir else []

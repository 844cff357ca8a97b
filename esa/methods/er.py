"""Experience replay (Chaudhry et al., 2019): each batch is joined by one from a reservoir."""

import random
from collections.abc import Sequence

from torch import Tensor

from esa.checks import PositiveCount
from esa.methods.loop import Batch, Trained, shuffled_batches
from esa.methods.memory import Reservoir


class ER(Trained):
    class Settings(Trained.Settings):
        memory_batch: PositiveCount | None = None
        """Exemplars per replayed batch; None for as many as `batch`."""

    settings: Settings
    revision = 1

    def before_task(self) -> None:
        self.reservoir = Reservoir(self.settings.memory, self.pool.remembered, int(self.counts[:-1].sum()))
        # One offer per sample keeps out duplicates. A random epoch spreads the offers over training.
        self.offered_in = [random.randrange(self.settings.epochs) for _ in range(len(self.pool.labels))]

    def batches(self) -> Sequence[Tensor]:
        return shuffled_batches(self.pool.task_rows, self.settings.batch)

    def replay(self) -> list[Tensor]:
        return [self.reservoir.draw(self.settings.memory_batch or self.settings.batch)]

    def after_step(self, logits: Tensor, batch: Batch) -> None:
        self.offer(batch)

    def offer(self, batch: Batch) -> list[int]:
        """Offer the stream batch to the reservoir, and return the rows that got in."""
        stream = batch.rows[: batch.parts[0]].tolist()
        return self.reservoir.offer([row for row in stream if self.offered_in[row] == self.epoch])

    def remember(self) -> Tensor:
        return self.reservoir.rows

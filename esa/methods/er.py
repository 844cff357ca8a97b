"""Experience replay: each batch is joined by one from a reservoir."""

import math
from collections.abc import Sequence

from torch import Tensor

from esa.checks import PositiveCount, added
from esa.data.catalog import ByRecipe
from esa.engine.batches import Batch, Drawing, shuffled_batches
from esa.engine.learner import Setup
from esa.engine.loop import Trained
from esa.engine.memory import Reservoir
from esa.engine.settings import LoopSettings
from esa.streams import rng


class ER(Trained):
    name, title = "er", "ER"
    citation = "Chaudhry et al., 2019"
    look = "#56B4E9", "v"
    revision = 1

    class Settings(LoopSettings):
        batches: Drawing = added("halves")
        """With "shuffled", a replayed batch holds as many exemplars as shuffling task and memory would bring."""
        memory_batch: PositiveCount | None = None
        """Exemplars per replayed batch; None leaves that to `batches`."""

    settings: Settings

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        return {"split-mnist": {"lr": setup.for_nearest_memory({200: 0.01, 500: 0.1, 5120: 0.1})}}

    def before_task(self) -> None:
        self.reservoir = Reservoir(self.settings.memory, self.pool.remembered, int(self.counts[:-1].sum()))
        # One offer per sample keeps out duplicates. A random epoch spreads the offers over training.
        self.offered_in = [rng().randrange(self.settings.epochs) for _ in range(len(self.pool.labels))]

    def batches(self) -> Sequence[Tensor]:
        return shuffled_batches(self.pool.task_rows, self.settings.batch)

    def replay(self) -> list[Tensor]:
        settings, size = self.settings, self.settings.batch
        if settings.batches == "shuffled":
            size = math.ceil(size * len(self.reservoir.slots) / (len(self.pool.labels) - self.pool.remembered))
        return [self.reservoir.draw(settings.memory_batch or size)]

    def after_step(self, logits: Tensor, batch: Batch) -> None:
        self.offer(batch)

    def offer(self, batch: Batch) -> list[int]:
        """Offer the stream batch to the reservoir, and return the rows that got in."""
        stream = batch.rows[: batch.parts[0]].tolist()
        return self.reservoir.offer([row for row in stream if self.offered_in[row] == self.epoch])

    def remember(self) -> Tensor:
        return self.reservoir.rows

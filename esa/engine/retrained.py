"""The base of Joint and GDumb: store images, and train a new network on them when it is asked for scores."""

import torch
from torch import Tensor

from esa.engine.batches import NO_ROWS
from esa.engine.loop import Trained
from esa.streams import seeded


class Retrained(Trained):
    keeps = ("up_to_date",)
    _retraining = False  # Scores that are asked for between epochs must not start it again.

    def choose(self, labels: Tensor) -> Tensor:
        """Which of `memory_images` to keep, now that the task's are among them. By default all."""
        return torch.arange(len(labels))

    def update(self, images: Tensor, labels: Tensor) -> None:
        if len(self.counts) == 1:
            self.start(images)
        self.prepare_network(fresh=len(self.counts) == 1)
        images, labels = torch.cat([self.memory_images, images]), torch.cat([self.memory_labels, labels])
        self.memory_images = images
        kept = self.choose(labels)
        self.memory_images, self.memory_labels, self.up_to_date = images[kept], labels[kept], False

    def scores(self, images: Tensor) -> Tensor:
        if not self.up_to_date and not self._retraining:
            self._retraining = True
            try:
                self._retrain()
            finally:
                self._retraining = False
        return super().scores(images)

    def _retrain(self) -> None:
        with self._settings_of_the_task(), seeded(self.seed, "training", len(self.counts)), torch.enable_grad():
            self.prepare_network(fresh=True)
            self.pool = self.gather(self.memory_images[NO_ROWS], NO_ROWS)
            self.train()
            self.release()
        self.up_to_date = True

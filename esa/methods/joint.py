"""Joint: keep everything and train once. It is the reference, not an incremental method."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from esa.checks import Weight, added
from esa.engine.bookmark import Bookmark
from esa.engine.loop import Epoch
from esa.engine.retrained import Retrained
from esa.engine.settings import LoopSettings


class Joint(Retrained):
    name, title = "joint", "Joint"
    look = "#000000", "*"
    revision = 1
    role, offline = "reference", True
    bookmarks = True  # All of its training is in the last task.

    class Settings(LoopSettings):
        adjustment: Weight = added(0.0)
        """Logit adjustment: this many times the log of each class's size is taken from its score."""

    settings: Settings
    _seconds_before_resuming = 0.0

    def scheduled(
        self, optimizer: torch.optim.Optimizer, batches: Epoch, settings: LoopSettings
    ) -> Iterator[tuple[Tensor, float]]:
        if self.bookmark_file is None:
            return super().scheduled(optimizer, batches, settings)
        bookmark = Bookmark(self.bookmark_file, self.net, optimizer)
        self._seconds_before_resuming = bookmark.seconds_saved

        def remaining() -> Sequence[Tensor]:
            if self.epoch > bookmark.epochs_done:
                bookmark.write(self.epoch)
            return batches() if self.epoch >= bookmark.epochs_done else []

        return super().scheduled(optimizer, remaining, settings)

    def scores(self, images: Tensor) -> Tensor:
        return super().scores(images) - self.settings.adjustment * self.counts.sum(0).log()

    def seconds_saved(self) -> float:
        return super().seconds_saved() + self._seconds_before_resuming

"""What learners and the cache need of a stem."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from torch import Tensor, nn


class Stem(nn.Module, ABC):
    """Images as bytes in, `width` bfloat16 features out, on the CPU. Its state is fixed after `fit`."""

    width: int
    upend = False
    """Whether to add the features of each image upside down. An aligned object can come either way up."""

    @property
    def parts(self) -> list["Stem"]:
        """The stems whose features, side by side, are this one's. Each is cached by itself."""
        return [self]

    @property
    @abstractmethod
    def variant(self) -> str:
        """What, besides the state, decides the features."""

    @abstractmethod
    def fit(self, images: Tensor) -> None:
        """Settle the state, from the first task's images."""

    def _both_ways_up(self, responses: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        return responses(images) + responses(images.flip(2)) if self.upend else responses(images)

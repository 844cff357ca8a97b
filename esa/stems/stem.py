"""What learners and the cache need of a stem."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class Stem(nn.Module, ABC):
    """Images as bytes in, `width` bfloat16 features out, on the CPU. Its state is fixed after `fit`."""

    width: int

    @property
    @abstractmethod
    def variant(self) -> str:
        """What, besides the state, decides the features."""

    @abstractmethod
    def fit(self, images: Tensor) -> None:
        """Settle the state, from the first task's images."""

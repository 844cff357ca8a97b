"""A stem of our own and a pretrained one, side by side."""

from typing import Any

import torch
from torch import Tensor

from esa.stems.pretrained import PretrainedStem
from esa.stems.stem import Stem


class JoinedStem(Stem):
    def __init__(self, own: Stem, pretrained: PretrainedStem) -> None:
        super().__init__()
        self.own, self.pretrained, self.width = own, pretrained, own.width + pretrained.width

    @property
    def parts(self) -> list[Stem]:
        return [self.own, self.pretrained]

    @property
    def variant(self) -> str:
        return f"{self.own.variant} beside {self.pretrained.variant}"

    def fit(self, images: Tensor) -> None:
        self.own.fit(images)

    def load_state_dict(self, state_dict: Any, *arguments: Any, **keywords: Any) -> Any:
        self.pretrained.load_state_dict({"digest": state_dict["pretrained.digest"]})  # It refuses other weights.
        return super().load_state_dict(state_dict, *arguments, **keywords)

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([part(images) for part in self.parts], 1)

"""Several stems side by side."""

from typing import Any

import torch
from torch import Tensor

from esa.stems.stem import Stem


class JoinedStem(Stem):
    def __init__(self, **stems: Stem) -> None:
        super().__init__()
        self._stems, self.width = stems, sum(stem.width for stem in stems.values())
        for name, stem in stems.items():
            self.add_module(name, stem)

    @property
    def parts(self) -> list[Stem]:
        return [part for stem in self._stems.values() for part in stem.parts]

    @property
    def variant(self) -> str:
        return " beside ".join(part.variant for part in self.parts)

    def fit(self, images: Tensor) -> None:
        for part in self.parts:
            part.fit(images)

    def load_state_dict(self, state_dict: Any, *arguments: Any, **keywords: Any) -> Any:
        if pretrained := self._stems.get("pretrained"):  # It refuses other weights.
            pretrained.load_state_dict({"digest": state_dict["pretrained.digest"]})
        return super().load_state_dict(state_dict, *arguments, **keywords)

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([part(images) for part in self.parts], 1)

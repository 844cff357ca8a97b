"""How one model turns files into pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from esa.engine.learner import Learner
from esa.images.decoding import decoded, decoded_formerly, scale_of
from esa.images.depth import Scale
from esa.images.pictures import FORMER, SIDE, View, view_of
from esa.images.suitability import check_alignable, check_brightness
from esa.stems import mobilenet


@dataclass(frozen=True)
class Reading:
    side: int
    aligned: bool
    scale: Scale | None = None
    scale_is_settled: bool = False
    """A model of version 1 has no scale, and must go on without one."""
    checks_aligning: bool = True
    """A model before version 3 may have learned images that do not suit aligning, and must go on taking them."""

    @classmethod
    def of(cls, settings: Learner.Settings) -> "Reading":
        values = dict(settings)
        usual = values["resolution"] if values.get("weights") else SIDE
        usual = max(usual, mobilenet.SIDE) if values.get("mobilenet") else usual
        return cls(settings.image_side or usual, settings.align_objects)

    @classmethod
    def restored(cls, values: Mapping[str, Any]) -> "Reading":
        own: dict[str, Any] = {each.name: values[each.name] for each in fields(cls)}
        return replace(cls(**own), scale=own["scale"] and Scale(*own["scale"]))

    def fit_for(self, source: object, files: Sequence[Path]) -> "Reading":
        """Refuse files that it would ruin. Until a model has learned deep images, those in hand set the scale."""
        reading = self
        if not self.scale_is_settled and (scale := scale_of(files)):
            reading = replace(self, scale=scale, scale_is_settled=True)
        if reading.scale:
            check_brightness(source, files, reading.scale)
        if self.aligned and self.checks_aligning:
            check_alignable(source, files, reading.scale)
        return reading

    def decoded(self, path: Path) -> Image.Image:
        return decoded(path, self.side, self.scale)

    def view(self, picture: Image.Image) -> View:
        return view_of(picture, (self.side, self.side), self.aligned)

    def pixels(self, path: Path) -> np.ndarray:
        return self.view(self.decoded(path)).pixels

    def picture(self, path: Path, side: int) -> Image.Image:
        """For a person to look at: whole, and no larger than `side`."""
        (picture := decoded(path, side // 4, self.scale)).thumbnail((side, side))
        return picture

    def former_pixels(self, path: Path) -> list[np.ndarray]:
        """Those that a model before version 3 may know the file by."""
        picture = decoded_formerly(path, self.side, self.scale)
        return [view_of(picture, (self.side, self.side), self.aligned, rules).pixels for rules in FORMER]

"""Deep pixels, which have more than 8 bits, and the one scale on which a model or dataset reads them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)
OVERSHOOT = 0.05  # Resampling and noise push a few values past the ends of a range.
ODD_PIXELS, ODD_IMAGES = 0.001, 0.02


class Scale(NamedTuple):
    """The values that become black and white."""

    black: float
    white: float

    def __str__(self) -> str:
        return f"{self.black:g} to {self.white:g}"

    def is_far_from(self, other: "Scale") -> bool:
        """Whether `other` sticks out by more than this scale's whole span."""
        return max(self.black - other.black, other.white - self.white) > self.white - self.black

    def widened_for(self, own: "Scale") -> "Scale":
        """The scale on which an image of this range is read: stretched just so far that little of it is cut off."""
        slack = OVERSHOOT * (self.white - self.black)
        return Scale(min(self.black, own.black + slack), max(self.white, own.white - slack))

    def as_bytes(self, values: np.ndarray) -> np.ndarray:
        values = np.nan_to_num(values.astype(np.float32), nan=self.black).clip(*self) - self.black
        return (values * (255 / (self.white - self.black))).round().astype(np.uint8)


def range_of(values: np.ndarray) -> Scale | None:
    """An image's lowest and highest value, but for its hot and dead pixels. None if it holds no number."""
    finite = values[np.isfinite(values)]
    return (
        Scale(*np.quantile(finite, [ODD_PIXELS, 1 - ODD_PIXELS], method="nearest").tolist())
        if finite.size
        else None
    )


def covering(ranges: Sequence[Scale]) -> Scale:
    """The usual range that these images fill, such as that of 12 bits, or else their own."""
    blacks, whites = zip(*ranges, strict=True)
    low = float(np.quantile(blacks, ODD_IMAGES, method="nearest"))
    high = float(np.quantile(whites, 1 - ODD_IMAGES, method="nearest"))
    for white in USUAL_WHITES:
        if low >= -OVERSHOOT * white and high <= (1 + OVERSHOOT) * white and high - low > white / 5:
            return Scale(0.0, float(white))
    return Scale(low, high) if high > low else Scale(min(low, 0.0), max(high, 1.0))


def by_type(values: np.ndarray) -> Scale:
    """Without a scale, each image is judged alone. Version 1 of the model file relies on this."""
    if values.dtype.itemsize == 2:
        return Scale(0.0, 65535.0)
    peak = float(np.nan_to_num(values).max())
    return Scale(0.0, next(white for white in (1, 255, 65535, peak) if white >= peak))

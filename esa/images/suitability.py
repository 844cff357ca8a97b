"""Refusing a set of images that a way of reading would ruin. One odd image proves nothing, so a sample decides."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy  # It loads `ndimage` on first use.

from esa.images.decoding import Unreadable, decoded, ranges_of
from esa.images.depth import Scale
from esa.images.pictures import NEARLY_BLACK, TODAY, each_file

SAMPLE = 64
SIDE = 96
SMALLEST_JUDGED = 16  # Pixels. A smaller picture has no border to speak of.
MARGIN = 0.35
LEAST_MARK = 0.02  # Of the contrast. A fainter mark hardly moves the crop.
# The share of suitable images that may look otherwise. Debris can lie beside any object, and a frame can be dark.
USUAL_SHARE, USUAL_SHARE_OF_SCENES = 0.5, 0.25
SCENE = "have no plain background"


def _sample(files: Sequence[Path]) -> Sequence[Path]:
    return files[:: -(-len(files) // SAMPLE) or 1]


def _too_many(count: int, total: int, usual: float = USUAL_SHARE) -> bool:
    return count > usual * total + total**0.5


def check_brightness(source: object, files: Sequence[Path], scale: Scale) -> None:
    ranges = ranges_of(_sample(files))
    dark = [own for own in ranges if scale.as_bytes(np.array(own.white)) < NEARLY_BLACK]
    if _too_many(len(dark), len(ranges)):
        raise ValueError(
            f"Most images of {source} would be nearly black. Their values run from {dark[0]} or so, and the model "
            f"reads on a scale of {scale}. Save them with the range of its first images, or start a new model."
        )


def _obstacles(path: Path, scale: Scale | None) -> list[str]:
    """What would mislead `align`, which takes all that differs from the border for one object."""
    if min((picture := decoded(path, SIDE, scale)).size) < SMALLEST_JUDGED:
        return []
    pixels = np.asarray(TODAY.squeezed(picture, (SIDE, SIDE)), np.float32)
    border = np.pad(np.zeros((SIDE - 2, SIDE - 2), bool), 1, constant_values=True)
    contrast = np.abs(pixels - np.median(pixels[border], 0)).mean(2)
    stands_out = contrast > (level := max(8, np.quantile(contrast, 0.995) / 8))
    if stands_out[border].mean() > 1 / 4:
        return [SCENE]
    # A faint thread breaks into pieces, which are joined again first.
    parts, _ = scipy.ndimage.label(scipy.ndimage.maximum_filter(contrast, 3) > level / 2, np.ones((3, 3)))
    if not stands_out.any():
        return []
    shares = np.bincount(parts.ravel(), (contrast * stands_out).ravel())[1:] / contrast[stands_out].sum()
    found = scipy.ndimage.find_objects(parts)
    boxes = [(rows.stop, SIDE - rows.start, across.stop, SIDE - across.start) for rows, across in found]
    in_margins = shares @ (np.array(boxes) <= MARGIN * SIDE)
    return [
        f"have a mark at the {edge} beside their object, such as a scale bar or a caption"
        for edge, share in zip(("top", "bottom", "left", "right"), in_margins, strict=True)
        if LEAST_MARK < share < 0.999
    ]


def check_alignable(source: object, files: Sequence[Path], scale: Scale | None) -> None:
    found = each_file(lambda path: _obstacles(path, scale), _sample(files))
    judged = [each for each in found if not isinstance(each, Unreadable)]
    for obstacle, count in Counter(obstacle for each in judged for obstacle in each).most_common():
        if _too_many(count, len(judged), USUAL_SHARE_OF_SCENES if obstacle == SCENE else USUAL_SHARE):
            raise ValueError(
                f"The images of {source} do not suit align_objects, which needs one object alone on a plain "
                f"background: {count} of {len(judged)} sampled {obstacle}. Crop them to the object, or start "
                "without that option."
            )

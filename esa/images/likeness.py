"""One identity for an image, which outlasts another decoder, another processor, and being saved again.

A digest of the pixels changes with their last bit. A likeness is a tiny copy, and is compared with a tolerance.
"""

from collections.abc import Sequence

import numpy as np
import scipy  # It loads `spatial` on first use.
from PIL import Image

SIDE = 12
BYTES = SIDE * SIDE + 12
# Of a likeness's contrast. In ZooLake, CIFAR and MNIST, JPEG copies at quality 75 differ by 0.01 to 0.03, and the
# two nearest of 3,000 different images by 0.06 or more.
TOLERANCE = 0.05
FLAT = 2  # With less contrast, a likeness says nothing, and only the digest counts.
CANDIDATES = 8
SKETCH = 16


def likeness(picture: Image.Image) -> bytes:
    """12 × 12 grey values, and the colour of each quarter."""
    grey = picture.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return grey.tobytes() + picture.resize((2, 2), Image.Resampling.BOX).tobytes()


def slack(picture: Image.Image) -> float:
    """How far any one value may be off. The more pixels a value averages, the less compression moves it."""
    return float(np.clip(256 / min(picture.size), 2, 8))


def matches(asked: Sequence[bytes], slacks: Sequence[float], known: Sequence[bytes]) -> list[list[int]]:
    """For each likeness that is asked about, the positions of known ones of the same image, the nearest first."""
    if not asked or not known:
        return [[] for _ in asked]
    new, old = (np.frombuffer(b"".join(each), np.uint8).reshape(len(each), -1) for each in (asked, known))
    contrasts = new[:, : SIDE * SIDE].std(1, dtype=np.float32)
    reach = TOLERANCE * contrasts.max() * SKETCH**0.5
    _, near = scipy.spatial.KDTree(_sketches(old)).query(_sketches(new), CANDIDATES, distance_upper_bound=reach)
    found = []
    for values, contrast, most, rows in zip(new, contrasts, slacks, near, strict=True):
        rows = rows[rows < len(old)]
        gaps = np.abs(old[rows].astype(np.float32) - values)
        alike = (gaps.max(1) <= most) & ((gaps**2).mean(1) <= (TOLERANCE * contrast) ** 2)
        found.append(rows[alike].tolist() if contrast >= FLAT else [])
    return found


def _sketches(likenesses: np.ndarray) -> np.ndarray:
    """Few enough means for a tree to search. They lie no further apart than the likenesses do."""
    return np.stack([part.mean(1) for part in np.array_split(likenesses, SKETCH, axis=1)], 1)

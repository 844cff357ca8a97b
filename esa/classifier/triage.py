"""Which images are most worth checking, and which belong side by side."""

import numpy as np
import pandas as pd
import scipy  # It loads `cluster` on first use.
import torch
from torch import Tensor
from torch.nn import functional as F

RANDOM_SHARE = 0.25
UNFAMILIAR_DOUBT = 0.3  # An unfamiliar image ranks as if its confidence were this much lower.
SKETCH = 256
ONE_GROUP = 0.8  # The cosine distance up to which unfamiliar images join a group.
SMALLEST_GROUP = 3


def reasons(predictions: pd.DataFrame, size: int, random_share: float = RANDOM_SHARE, seed: int = 1) -> pd.Series:
    """Why each of `size` images comes first: it is "doubtful", drawn at "random", or both. The others get ""."""
    count = len(predictions)
    is_drawn = np.random.default_rng(seed).permutation(count) < (
        size if count <= size else round(size * random_share)
    )
    order = np.argsort(predictions["confidence"] - UNFAMILIAR_DOUBT * predictions["unfamiliar"], kind="stable")
    order, is_doubtful = np.asarray(order), np.zeros(count, bool)
    if (room := size - is_drawn.sum()) > 0 and count > size:
        is_doubtful[order] = np.cumsum(~is_drawn[order]) <= room
    return pd.Series(np.array(["", "doubtful", "random", "doubtful and random"])[is_doubtful + 2 * is_drawn])


def sketched(looks: Tensor) -> np.ndarray:
    """Few enough numbers to keep for every image. A random projection leaves the angles much as they were."""
    projection = torch.randn(looks.shape[1], SKETCH, generator=torch.Generator().manual_seed(1))
    return F.normalize(looks.float() @ projection).numpy()


def _tree(sketches: np.ndarray) -> np.ndarray:
    return scipy.cluster.hierarchy.linkage(scipy.spatial.distance.pdist(sketches, "sqeuclidean") / 2, "average")


def side_by_side(rows: np.ndarray, sketches: np.ndarray) -> list[int]:
    """Those rows in an order in which neighbours look alike."""
    return (rows[scipy.cluster.hierarchy.leaves_list(_tree(sketches[rows]))] if len(rows) > 2 else rows).tolist()


def groups(rows: np.ndarray, sketches: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Those rows in groups of like images, the largest first, and the rows that belong to none."""
    if len(rows) < SMALLEST_GROUP:
        return [], rows
    numbers = scipy.cluster.hierarchy.fcluster(_tree(sketches[rows]), ONE_GROUP, "distance")
    sizes = np.bincount(numbers)
    found = [rows[numbers == each] for each in np.argsort(-sizes, kind="stable") if sizes[each] >= SMALLEST_GROUP]
    return found, rows[sizes[numbers] < SMALLEST_GROUP]

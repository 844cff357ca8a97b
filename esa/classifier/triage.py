"""Which images are most worth checking, and which belong side by side."""

import numpy as np
import pandas as pd
import scipy  # It loads `cluster` on first use.
import torch
from torch import Tensor
from torch.nn import functional as F

RANDOM_SHARE = 0.5
UNFAMILIAR_DOUBT = 0.3  # An unfamiliar image counts as if its confidence were this much lower.
POWER = 2  # Of the doubt. This and the share were chosen on the first year of ZooLake.
SKETCH = 256
ONE_GROUP = 0.8  # The cosine distance up to which unfamiliar images join a group.
SMALLEST_GROUP = 3


def first_view(
    predictions: pd.DataFrame, size: int, random_share: float = RANDOM_SHARE, seed: int = 1
) -> pd.DataFrame:
    """For each image, `why` it is among the `size` that come first, and the `chance` that it had of that.

    The "random" ones are drawn evenly. The "doubtful" ones are drawn by their doubt, with priority sampling
    (Duffield et al., 2007), so that they too speak for those that are left. The others get "".
    """
    generator, count = np.random.default_rng(seed), len(predictions)
    is_random = generator.permutation(count) < (size if count <= size else round(size * random_share))
    why, chance = np.where(is_random, "random", "").astype(object), np.full(count, is_random.mean())
    if count > size > is_random.sum():
        doubt = (
            1.001 - predictions["confidence"] + UNFAMILIAR_DOUBT * predictions["unfamiliar"]
        ).to_numpy() ** POWER
        priority = np.where(is_random, 0, doubt / (1 - generator.random(count)))
        bar = np.sort(priority)[is_random.sum() - size - 1]
        why[priority > bar] = "doubtful"
        chance += (1 - chance) * np.minimum(1, doubt / bar)
    return pd.DataFrame({"why": why, "chance": chance})


def sketched(looks: Tensor) -> np.ndarray:
    """Few enough numbers to keep for every image. A random projection leaves the angles much as they were."""
    projection = torch.randn(looks.shape[1], SKETCH, generator=torch.Generator().manual_seed(1))
    return F.normalize(looks.float() @ projection).numpy()


def _tree(sketches: np.ndarray) -> np.ndarray:
    return scipy.cluster.hierarchy.linkage(scipy.spatial.distance.pdist(sketches, "sqeuclidean") / 2, "average")


def by_likeness(rows: np.ndarray, sketches: np.ndarray) -> list[int]:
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

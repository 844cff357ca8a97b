"""From scores to probabilities, by temperature scaling (Guo et al., 2017)."""

from typing import Literal

import scipy  # It loads `optimize` on first use, which keeps `import esa` quick.
from torch import Tensor
from torch.nn import functional as F

Prior = Literal["equal", "seen"]
# Some methods rule a class out with a huge negative score, which must not set the scale.
_WIDEST_GAP = 1e3


def _gaps(scores: Tensor) -> Tensor:
    """How far each score lies below its image's best."""
    return (scores.double() - scores.max(1, keepdim=True).values).clamp_min(-_WIDEST_GAP)


def fit_temperature(scores: Tensor, labels: Tensor) -> float:
    """The temperature that makes the labels likeliest.

    The targets are softened as by Platt (1999), so that a few images, all of them right, do not give certainty.
    """
    gaps = _gaps(scores)
    if not gaps.any():
        return 1.0
    scale, smoothing = float(-gaps[gaps < 0].median()), 1 / (len(labels) + 2)

    def loss(exponent: float) -> float:
        return F.cross_entropy(gaps / (scale * 10**exponent), labels, label_smoothing=smoothing).item()

    return scale * 10 ** float(scipy.optimize.minimize_scalar(loss, bounds=(-3, 1), method="bounded").x)


def probabilities(scores: Tensor, temperature: float, prior: Tensor) -> Tensor:
    """`prior` gives each class's weight, on any scale."""
    return (_gaps(scores) / temperature + prior.double().log()).softmax(1)

"""From scores to probabilities, by temperature scaling (Guo et al., 2017)."""

from typing import Literal

import torch
from torch import Tensor

Prior = Literal["equal", "seen"]
# Some methods rule a class out with a huge negative score, which must not set the scale.
_WIDEST_GAP = 1e3


def _gaps(scores: Tensor) -> Tensor:
    """How far each score lies below its image's best."""
    return (scores.double() - scores.max(1, keepdim=True).values).clamp_min(-_WIDEST_GAP)


def fit_temperature(scores: Tensor, right: Tensor) -> float:
    """The temperature at which the confidence best foretells whether an answer is right.

    The targets are softened as by Platt (1999), so that a few images, all of them right, do not give certainty.
    """
    gaps = _gaps(scores)
    if not len(usual := gaps[(gaps < 0) & (gaps > -_WIDEST_GAP)]):
        return 1.0
    temperatures = -usual.median() * torch.logspace(-3, 1, 400)
    rivals = (gaps.sort(1).values[:, :-1] / temperatures[:, None, None]).logsumexp(2)  # The log-odds of an error.
    targets = right.double().lerp(torch.tensor(0.5).double(), 2 / (len(right) + 2))
    losses = torch.nn.functional.softplus(rivals) - (1 - targets) * rivals
    return float(temperatures[losses.sum(1).argmin()])


def probabilities(scores: Tensor, temperature: float, prior: Tensor | None = None) -> Tensor:
    """`prior` gives each class's weight, on any scale."""
    return (_gaps(scores) / temperature + (0 if prior is None else prior.double().log())).softmax(1)

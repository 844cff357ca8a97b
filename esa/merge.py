"""The rescaling-group-average, which merges the experts' logits into one set."""

from torch import Tensor


def rescaling(experts: Tensor, votes: Tensor, power: float) -> Tensor:
    """r_i = (ν_1 / ν_i)^p, where ν_i is the mean norm of expert i's weight rows.

    `experts` is experts × classes × (features + 1), the bias last. `votes` is experts × classes,
    1 where an expert has a say on a class. No gradient passes through r.
    """
    rows = experts.detach()[..., :-1].norm(dim=2)
    norms = (rows * votes).sum(1) / votes.sum(1)
    return (norms[0] / norms) ** power


def group_average(values: Tensor, votes: Tensor, scales: Tensor) -> Tensor:
    """For each class, the mean of r_i · values_i over the experts that vote on it.

    `values` is experts × classes × anything: the experts' logits, or their weight rows.
    """
    shares = scales[:, None] * votes / votes.sum(0).clamp_min(1)
    return (shares[..., None] * values).sum(0)

"""Measurements of what each expert knows. None of them affects training."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from esa.merge import group_average, rescaling
from esa.model import Experts, logits


@torch.no_grad()
def partial_scores(head: Experts, features: Tensor) -> dict[str, Tensor]:
    """Scores from each expert alone, from all the others, and from all of them on that expert's classes."""
    experts, votes = head.stacked(), head.votes
    scales = rescaling(experts, votes, head.power)

    def scores(voting: Tensor) -> Tensor:
        merged = logits(features, group_average(experts, voting, scales))
        return merged.masked_fill(voting.sum(0) == 0, -torch.inf).cpu()

    found = {}
    for index, only in enumerate(torch.eye(len(votes), device=votes.device)[..., None]):
        found[f"expert {index + 1} alone"] = scores(votes * only)
        found[f"without expert {index + 1}"] = scores(votes * (1 - only))
        found[f"merged, on the classes of expert {index + 1}"] = scores(votes * votes[index])
    return found


@torch.no_grad()
def describe(head: Experts, features: Tensor, labels: Tensor) -> dict[str, Any]:
    """Each expert's rescaling, and the mean cosine between its rows and their classes' mean features."""
    experts, votes = head.stacked().cpu(), head.votes.cpu()
    members = F.one_hot(labels, votes.shape[1]).T.float()
    means = members @ features.cpu() / members.sum(1, keepdim=True).clamp_min(1)
    likeness = []
    for expert, voting in zip(experts, votes, strict=True):
        known = (voting > 0) & members.any(1)
        rows, centres = expert[known, :-1], means[known]
        # Adding one vector to every row changes no prediction, so both sides are centred.
        cosines = F.cosine_similarity(rows - rows.mean(0), centres - centres.mean(0))
        likeness.append(round(float(cosines.mean().nan_to_num()), 4))
    scales = rescaling(experts, votes, head.power).nan_to_num()
    return {"likeness": likeness, "rescaling": [round(scale, 4) for scale in scales.tolist()]}

"""ESA's loss: an experts-aware part for the task, and a samples-aware part for the memory."""

import torch
from torch import Tensor
from torch.nn import functional as F


def class_weights(samples: Tensor, exemplars: Tensor, scale: float = 1.0) -> Tensor:
    """w_c = log(N_c · P / M_c + 1) + 1. A class without exemplars counts as having one.

    `samples` is N, each class's samples in earlier tasks. `exemplars` is M, how many of them are kept.
    """
    return torch.log(samples * scale / exemplars.clamp_min(1) + 1) + 1


def experts_aware(merged: Tensor, labels: Tensor, in_task: Tensor) -> Tensor:
    """L_EA = −Σ_j log σ(m_T)_y, over the samples that `in_task` marks."""
    return (F.cross_entropy(merged, labels, reduction="none") * in_task).sum()


def samples_aware(merged: Tensor, labels: Tensor, in_memory: Tensor, weights: Tensor) -> Tensor:
    """L_SA = −Σ_j* w_y · log σ(m_T)_y, over the samples that `in_memory` marks."""
    return (F.cross_entropy(merged, labels, weight=weights, reduction="none") * in_memory).sum()


def esa_loss(merged: Tensor, labels: Tensor, in_task: Tensor, in_memory: Tensor, weights: Tensor) -> Tensor:
    """(L_EA + L_SA) over the sum of the batch's weights, so that w does not act as a learning rate.

    `merged` holds the logits. `labels` holds a class for each sample, or a row of shares as CutMix gives.
    `in_task` and `in_memory` say where each sample is from, and `weights` is w.
    """
    total = experts_aware(merged, labels, in_task) + samples_aware(merged, labels, in_memory, weights)
    own_weights = (labels * weights).sum(1) if labels.is_floating_point() else weights[labels]
    return total / (in_task + in_memory * own_weights).sum()

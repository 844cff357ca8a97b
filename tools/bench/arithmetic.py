"""How much of a core's arithmetic the deep recipe uses, in float32."""

from unittest.mock import patch

import torch
from torch.utils.flop_counter import FlopCounterMode

import esa
from esa.backbones import winograd
from esa.hardware import keep_freed_memory
from esa.methods.finetune import Finetune
from tools.bench.timing import best_seconds

IMAGES, SIDE = 4096, 4096


def matrix_product() -> float:
    """GFLOP/s on two large matrices, by torch or by NumPy, whichever is faster on this processor."""
    first, second = torch.randn(2, SIDE, SIDE)
    fastest = min(best_seconds(lambda: first @ second, lambda: first.numpy() @ second.numpy()))
    return 2 * SIDE**3 / fastest / 1e9


def deep_training() -> float:
    """GFLOP/s in an epoch. The work is the convolutions' when done the plain way, and everything counts as time."""
    keep_freed_memory()
    options = {"epochs": 1, "mixed_precision": False}
    settings = esa.Experiment("cifar100", "finetune", recipe="deep", options=options).settings
    whole = esa.Task.of(esa.load_dataset("cifar100").train)
    task = esa.Task(whole.images[:IMAGES], whole.labels[:IMAGES])

    def epoch() -> None:
        Finetune(settings).learn(task)

    with patch.object(winograd, "LARGEST_SIDE", 0), FlopCounterMode(display=False) as counter:
        epoch()
    counts = counter.get_flop_counts()["Global"]
    work = sum(count for operation, count in counts.items() if "convolution" in str(operation))
    return work / best_seconds(epoch)[0] / 1e9

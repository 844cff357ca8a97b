"""SLDA's stem is fixed, so an image's features are computed once, and can stand in for it."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from esa.engine.learner import Learner
from esa.hardware import side_by_side
from esa.methods.slda import SLDA, with_task
from esa.streams import seeded

FOR_ONE_CORE = 16


def encoded(learner: Learner, images: Tensor, on_progress: Callable[[int], object] = lambda count: None) -> Tensor:
    """The inputs of a learner's head: features with SLDA, and otherwise the images. Features stay as they are."""
    if not isinstance(learner, SLDA) or images.ndim < 4:
        return images

    def encode(chunk: Tensor) -> Tensor:
        features = learner.encode(chunk)
        on_progress(len(chunk))
        return features

    chunks = images.split(FOR_ONE_CORE) if learner.device.type == "cpu" else [images]
    return torch.cat(side_by_side(encode, chunks))


def begin(learner: SLDA, images: Tensor) -> None:
    """Fit the stem, as a first task would."""
    learner.image_shape = list(images.shape[1:])
    with seeded(learner.seed, "task", 1):
        learner.start(images)


def add(learner: SLDA, features: Tensor, labels: Sequence[str]) -> None:
    """Learn a task from its features."""
    columns = learner.count_in(labels)
    learner.sums, learner.moment = with_task(learner, learner.sums, learner.moment, Tensor.float, features, columns)

"""The literature's protocols: how each deals classes and images to tasks, and what it lets a learner keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor

import numpy as np

from esa.checks import unknown

Counts = list[dict[str, int]]
STEP = 10
IMBALANCE = 100
BLURRY_TASKS = 5


@dataclass(frozen=True)
class Protocol:
    first: int = 0
    """The classes of the first task. Each later one brings ten."""
    tail: str = ""
    """Whether the classes get long-tailed counts, "ordered" as they arrive or "shuffled"."""
    blurry: bool = False
    single: bool = False
    """One task, with the classes in order of name."""
    memory: int = 2000
    per_class: int = 0
    """The exemplars of each class, where the memory grows with the classes."""


PROTOCOLS = {
    "b0-inc10": Protocol(first=10),
    "b50-inc10": Protocol(first=50),
    "lt-ordered": Protocol(first=50, tail="ordered", per_class=20),
    "lt-shuffled": Protocol(first=50, tail="shuffled", per_class=20),
    "blurry10": Protocol(blurry=True),
    "cifar-lt": Protocol(first=1, tail="ordered", single=True),
}


def find_protocol(name: str) -> Protocol:
    if not isinstance(name, str) or name not in PROTOCOLS:
        raise unknown("protocol", str(name), PROTOCOLS)
    return PROTOCOLS[name]


def check_class_count(name: str, classes: int) -> None:
    protocol = find_protocol(name)
    needed = BLURRY_TASKS if protocol.blurry else protocol.first + 1
    if classes < needed:
        raise ValueError(f"The protocol {name} needs at least {needed} classes, and the data has {classes}.")


def protocol_counts(name: str, sizes: dict[str, int], seed: int) -> Counts:
    """Each task's images per class. With seed 1993, CIFAR-100's classes come in iCaRL's order."""
    protocol = find_protocol(name)
    check_class_count(name, len(sizes))
    # NumPy's legacy generator never changes its numbers. torchvision's labels are in order of name.
    stream, by_label = np.random.RandomState(seed), sorted(sizes)
    classes = by_label if protocol.single else [by_label[label] for label in stream.permutation(len(sizes))]
    if protocol.blurry:
        return _blurry(classes, sizes)
    if protocol.tail:
        ranks = stream.permutation(len(classes)) if protocol.tail == "shuffled" else range(len(classes))
        top, last = min(sizes.values()), len(classes) - 1
        sizes = {c: max(1, floor(top * (1 / IMBALANCE) ** (i / last))) for c, i in zip(classes, ranks, strict=True)}
    if protocol.single:
        return [sizes]
    later = (classes[start : start + STEP] for start in range(protocol.first, len(classes), STEP))
    return [{each: sizes[each] for each in task} for task in (classes[: protocol.first], *later)]


def _blurry(classes: Sequence[str], sizes: dict[str, int]) -> Counts:
    """A class has nine tenths of its images in its own task, and the rest spread evenly over the others."""
    counts: Counts = [{} for _ in range(BLURRY_TASKS)]
    for place, name in enumerate(classes):
        own, spare = place * BLURRY_TASKS // len(classes), sizes[name] // 10
        counts[own][name] = sizes[name] - spare
        others = [task for task in range(BLURRY_TASKS) if task != own]
        for turn, task in enumerate(others):
            if share := spare // len(others) + (turn < spare % len(others)):
                counts[task][name] = share
    return counts

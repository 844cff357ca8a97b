"""The CIL-LT split rule: new classes, some returning ones, and a long tail in every task."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby
from math import floor

import numpy as np
from numpy.typing import ArrayLike

from esa.checks import Count, PositiveCount, checked
from esa.data.catalog import Default, Order, check_imbalance, check_overlap, entry
from esa.data.dataset import Dataset, Images, draw
from esa.data.protocols import Counts, protocol_counts
from esa.data.split import Split

REVISION = 1
RETURNING_SHARE = Fraction(1, 5)  # Of a class's images, where the natural counts are kept.

Schedule = list[tuple[list[str], list[str]]]


def make_split(
    data: Dataset,
    tasks: int | Default = "default",
    overlap: float | Default = "default",
    imbalance: float | Default | None = "default",
    seed: int = 1,
    order: Order = "novel-first",
    protocol: str | None = None,
) -> Split:
    """Split the training images into tasks. Omitted settings are the poster's for that dataset.

    `overlap` is the share of the seen classes that returns in each task. `imbalance` is a task's largest
    class over its smallest; None keeps the natural counts and uses every image. A `protocol` of the literature,
    such as "b0-inc10", takes the place of all settings but the seed. The tasks of zoolake are its months.
    """
    as_usual = (tasks, overlap, imbalance, order) == ("default", "default", "default", "novel-first")
    if data.is_stream and protocol is None:
        if not as_usual and (overlap, imbalance, order) != (None, None, None):  # As its experiments have them.
            raise ValueError(
                f"The tasks of {data.name} are its months, so give no tasks, overlap, imbalance or order."
            )
        months = data.train.months
        return Split(data, (np.flatnonzero(months == month).tolist() for month in np.unique(months)))
    if protocol is not None:
        if not as_usual:
            raise ValueError("A protocol decides the tasks, overlap, imbalance and order, so give none of them.")
        seed = checked("seed", seed, Count)
        return _take(data, protocol_counts(protocol, data.train.sizes, seed), seed)
    usual = entry(data.name)
    count = checked("tasks", usual.tasks if tasks == "default" else tasks, PositiveCount)
    share = Fraction(str(check_overlap(usual.overlap if overlap == "default" else overlap)))
    factor = check_imbalance(usual.imbalance if imbalance == "default" else imbalance)
    seed, order = checked("seed", seed, Count), checked("order", order, Order)

    sizes = data.train.sizes
    if count > len(sizes):
        raise ValueError(f"{data.name} has {len(sizes)} classes, so tasks can be from 1 to {len(sizes)}.")
    schedule = _deal(list(sizes), count, share, seed)
    if factor is None:
        counts = _natural(sizes, schedule)
    else:
        returns = count - 1 if share else 0
        _check_feasible(data, returns, Fraction(str(factor)))
        counts = _long_tailed(sizes, schedule, returns, Fraction(str(factor)), order, seed)
    return _take(data, counts, seed)


def split_labels(
    labels: ArrayLike,
    tasks: int = 10,
    overlap: float = 0.3,
    imbalance: float | None = 250,
    seed: int = 1,
    order: Order = "novel-first",
) -> list[list[int]]:
    """Each task's rows of any dataset, from a label for each row. The defaults are the poster's for CIFAR-100.

    The rule is that of `make_split`, but it draws by the rows' places, since it sees no pixels.
    """
    names = np.asarray(labels).astype(str)
    if names.ndim != 1 or not len(names):
        raise ValueError(f"labels should hold one class for each row, and its shape is {list(names.shape)}.")
    rows = Images(np.zeros((len(names), 0, 0, 0), np.uint8), names, np.arange(len(names)).astype(str))
    split = make_split(Dataset("your dataset", rows, rows), tasks, overlap, imbalance, seed, order)
    return [sorted(task.tolist()) for task in split.rows]


def _take(data: Dataset, counts: Counts, seed: int) -> Split:
    unused = {name: iter(rows) for name, rows in data.train.shuffled(seed).items()}
    return Split(data, ([next(unused[name]) for name, n in task.items() for _ in range(n)] for task in counts))


def split_in_order(data: Dataset, tasks: int) -> Split:
    """Every image, with the classes dealt in order of name: the usual Split-MNIST."""
    rows = data.train.shuffled(0)
    return Split(data, ([row for name in group for row in rows[name]] for group in _groups(list(rows), tasks)))


def _round(value: Fraction) -> int:
    return floor(value + Fraction(1, 2))


def _groups(names: Sequence[str], tasks: int) -> list[list[str]]:
    size, extra = divmod(len(names), tasks)
    remaining = iter(names)
    return [[next(remaining) for _ in range(size + (task < extra))] for task in range(tasks)]


def _deal(classes: list[str], tasks: int, overlap: Fraction, seed: int) -> Schedule:
    """Each task's novel classes and its returning ones, both in the order dealt."""
    schedule: Schedule = []
    seen: list[str] = []
    for task, novel in enumerate(_groups(sorted(classes, key=lambda c: draw(seed, "deal", c)), tasks)):
        drawn = sorted(seen, key=lambda c: draw(seed, "return", task, c))[: _round(overlap * len(seen))]
        schedule.append((novel, [name for name in seen if name in drawn]))
        seen += novel
    return schedule


def _tail(smallest: int, returns: int, imbalance: Fraction) -> int:
    return max(1, min(_round(smallest / (imbalance + returns)), smallest // (returns + 1)))


def _check_feasible(data: Dataset, returns: int, imbalance: Fraction) -> None:
    if (smallest := min(data.train.sizes.values())) <= returns:
        raise ValueError(
            f"The smallest class of {data.name} has {smallest} images and needs one for every task, so "
            f"tasks can be from 1 to {smallest}. imbalance=None keeps the natural counts instead."
        )
    # Judged on the whole dataset, so that whatever can be tested can also be validated.
    smallest = min((data.whole or data).train.sizes.values())

    def reachable(factor: Fraction) -> bool:
        tail = _tail(smallest, returns, factor)
        return min(floor(factor * tail), smallest - returns * tail) >= factor * tail * Fraction(9, 10)

    if not reachable(imbalance):
        stretches = groupby(range(1, 2 * smallest), key=lambda factor: reachable(Fraction(factor)))
        ranges = [list(factors) for feasible, factors in stretches if feasible]
        raise ValueError(
            f"{data.name}, whose smallest class has {smallest} images, misses imbalance "
            f"{float(imbalance):g} by more than a tenth. Here imbalance can be "
            f"{', '.join(f'{factors[0]} to {factors[-1]}' for factors in ranges)}, "
            "or None for the natural counts."
        )


def _long_tailed(
    sizes: dict[str, int], schedule: Schedule, returns: int, imbalance: Fraction, order: Order, seed: int
) -> Counts:
    smallest, unused = min(sizes.values()), dict(sizes)
    tail = _tail(smallest, returns, imbalance)
    counts: Counts = []
    for task, (novel, returning) in enumerate(schedule):
        reserve = max(returns - task, 0) * tail
        head = min(floor(imbalance * tail), smallest - reserve)
        waiting = novel + sorted(returning, key=lambda name: -unused[name])
        last = max(len(waiting) - 1, 1)
        counts.append({})
        for rank in range(len(waiting)):
            wanted = floor(head * (tail / head) ** (rank / last) + 1e-9)
            name = waiting[0]
            if order == "shuffled":
                able = [c for c in waiting if unused[c] - reserve >= wanted]
                name = min(able, key=lambda c: draw(seed, "rank", task, rank, c), default=name)
            waiting.remove(name)
            counts[-1][name] = min(wanted, unused[name] - reserve)
            unused[name] -= counts[-1][name]
    return counts


def _natural(sizes: dict[str, int], schedule: Schedule) -> Counts:
    counts: Counts = [{} for _ in schedule]
    for name, size in sizes.items():
        first, *later = [task for task, (novel, back) in enumerate(schedule) if name in novel or name in back]
        spare = min(max(_round(size * RETURNING_SHARE), len(later)), (size - 1) // 2) if later else 0
        counts[first][name] = size - spare
        for turn, task in enumerate(later):
            counts[task][name] = spare // len(later) + (turn < spare % len(later))
    return counts

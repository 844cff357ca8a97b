"""Timing one job, and two against each other."""

import time
from collections.abc import Callable

Job = Callable[[], object]
REPEATS = 3


def seconds(job: Job, clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    job()
    return clock() - started


def best_seconds(*jobs: Job) -> list[float]:
    """Each job's best processor time in alternating repeats, which leaves out the filling of caches."""
    rounds = [[seconds(job, time.process_time) for job in jobs] for _ in range(REPEATS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def ratio(ours: float, other: float, unit: str = "s") -> str:
    return f"{ours / other:.2f}× ({ours:.1f} against {other:.1f} {unit})"


def race(ours: Job, other: Job) -> str:
    first, second = best_seconds(ours, other)
    return ratio(first, second)

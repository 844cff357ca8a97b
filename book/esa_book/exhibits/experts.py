"""What the experts of finished ESA runs know, from their diagnostics."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from esa.report.cells import spread
from esa.report.compare import Difference
from esa.report.measures import other_accuracy
from esa.runs.record import Run


def _correct(run: Run, scores: str) -> np.ndarray:
    return np.array(run.diagnostics["other_correct"][scores])


def _experts(run: Run) -> range:
    return range(1, len(run.diagnostics["likeness"]) + 1)


def _tested_by_arrival(run: Run) -> np.ndarray:
    return np.bincount(run.first_task, run.test_counts)[1:]


def newest_alone(run: Run) -> float:
    """The last accuracy with every old expert removed."""
    return other_accuracy(run, f"expert {_experts(run)[-1]} alone")


def gain_over_newest(runs: Sequence[Run]) -> Difference:
    return Difference.of([run.accuracy - newest_alone(run) for run in runs])


def accuracy_by_age(runs: Sequence[Run]) -> pd.DataFrame:
    """Each expert alone, choosing among its own classes, on the classes that each task introduced."""
    accuracy = np.mean(
        [
            [100 * _correct(run, f"expert {i} alone") / _tested_by_arrival(run) for i in _experts(run)]
            for run in runs
        ],
        axis=0,
    )
    numbers = _experts(runs[0])
    table = pd.DataFrame(
        accuracy, pd.Index(numbers, name="Expert"), pd.Index(numbers, name="Classes first met in task")
    )
    return table.where(np.tri(len(numbers), dtype=bool))


def by_expert(runs: Sequence[Run]) -> pd.DataFrame:
    """For each expert: how it does alone, its likeness to the class means, and the cost of leaving it out."""
    rows = []
    for run in runs:
        for expert in _experts(run):
            tested = _tested_by_arrival(run)[:expert].sum()
            without = 100 * _correct(run, f"without expert {expert}").sum() / run.test_size
            rows.append(
                {
                    "Expert": expert,
                    "Alone, on its classes": 100 * _correct(run, f"expert {expert} alone").sum() / tested,
                    "Merged, on its classes": 100
                    * _correct(run, f"merged, on the classes of expert {expert}").sum()
                    / tested,
                    "Likeness (cosine × 100)": 100 * run.diagnostics["likeness"][expert - 1],
                    "Change in A without it": without - run.accuracy,
                }
            )
    return pd.DataFrame(rows).groupby("Expert").agg(spread)

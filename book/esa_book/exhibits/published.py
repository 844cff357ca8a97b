"""Our Split-MNIST runs beside the figures that the baselines' authors published."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from esa.report.cells import MISSING, Amount, plus_minus, spread
from esa.report.names import method_title
from esa.runs.record import Run

# Their published figures come from other code than the DER paper's final one, or from another protocol.
LOOSE_CHECKS = ("icarl", "gdumb", "ewc")


def figures() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("published.csv"), index_col=["method", "memory"])


def memory_sizes(method: str, given: Sequence[int]) -> list[int]:
    """The given sizes, or else the published ones. A method that was published without a memory gets none."""
    sizes = [int(size) for name, size in figures().index if name == method]
    return sizes if sizes == [0] else list(given) or sizes or [200]


def mean_task_accuracy(run: Run) -> float:
    """The DER paper's measure: the mean, over the tasks, of the last accuracy on each task's classes."""
    correct = np.bincount(run.first_task, run.correct[max(run.correct, key=int)])[1:]
    return float(100 * np.mean(correct / np.bincount(run.first_task, run.test_counts)[1:]))


def beside_published(runs: Sequence[Run]) -> pd.DataFrame:
    """A row per method and memory size. The margin is 2 points or two published deviations; 5 if loose."""
    ours = pd.DataFrame(
        [(run.experiment.method, run.experiment.memory, mean_task_accuracy(run)) for run in runs],
        columns=["method", "memory", "accuracy"],
    )
    published, rows = figures(), {}
    for (method, memory), group in ours.groupby(["method", "memory"], sort=False):
        row = {"Ours": spread(group["accuracy"])}
        rows[method_title(str(method)), f"K {memory}"] = row
        if (method, memory) in published.index and runs[0].experiment.dataset == "mnist":
            accuracy, deviation, source = published.loc[[(method, memory)]].iloc[0]
            margin = 5 if method in LOOSE_CHECKS else max(2, 2 * deviation)
            gap = group["accuracy"].mean() - accuracy
            row["Published"], row["Gap"] = plus_minus(accuracy, deviation, 2), Amount(gap, style="+z.1f")
            row["Margin"], row["Within"] = Amount(margin), "yes" if abs(gap) <= margin else "no"
            row["Source"] = source
    return pd.DataFrame.from_dict(rows, orient="index").fillna(MISSING)

"""What a split turned out to hold."""

from collections.abc import Mapping, Sequence

import pandas as pd

from esa.report.cells import Amount


def by_task(counts: pd.DataFrame) -> pd.DataFrame:
    """Each task's classes and images, and its realised overlap and imbalance factor."""
    present = counts > 0
    seen = present.cummax().shift(fill_value=False).astype(bool)
    returning = (present & seen).sum(axis=1)
    sizes = counts.where(present)
    return pd.DataFrame(
        {
            "Novel": (present & ~seen).sum(axis=1),
            "Returning": returning,
            "Overlap": (returning / seen.sum(axis=1)).fillna(0).round(2),
            "Images": counts.sum(axis=1),
            "Largest": sizes.max(axis=1).astype(int),
            "Smallest": sizes.min(axis=1).astype(int),
            "IF": (sizes.max(axis=1) / sizes.min(axis=1)).round(1),
        }
    ).rename_axis("Task")


def overall_imbalance(counts: pd.DataFrame) -> float:
    """The largest class over the smallest, with all tasks together."""
    return float(counts.sum().max() / counts.sum().min())


def overall(splits: Mapping[str, Sequence[pd.DataFrame]]) -> pd.DataFrame:
    """For each setting's counts, one table per seed: its size, and its imbalance within and over the tasks."""
    rows = {}
    for name, seeds in splits.items():
        factors = pd.concat(by_task(counts)["IF"] for counts in seeds)
        rows[name] = {
            "Images": Amount(sum(counts.sum().sum() for counts in seeds) / len(seeds), style=",.0f"),
            "IF within a task": f"{factors.min():.0f} to {factors.max():.0f}",
            "Overall IF, by seed": ", ".join(f"{overall_imbalance(counts):.0f}" for counts in seeds),
        }
    return pd.DataFrame.from_dict(rows, orient="index")

"""What a split turned out to hold."""

from collections.abc import Mapping

import pandas as pd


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


def overall(splits: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """For each split's counts: its size, and its imbalance within the tasks and over all of them."""
    rows = {}
    for name, counts in splits.items():
        factors, totals = by_task(counts)["IF"], counts.sum()
        rows[name] = {
            "Images": f"{totals.sum():,}",
            "IF within a task": f"{factors.min():.0f} to {factors.max():.0f}",
            "Overall IF": f"{totals.max() / totals.min():.0f}",
            "Rarest class": str(totals.min()),
        }
    return pd.DataFrame.from_dict(rows, orient="index")

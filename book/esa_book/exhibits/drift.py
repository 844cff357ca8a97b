"""How far a retrained run lands from the shipped one when only the arithmetic differs."""

import pandas as pd

from esa.plumbing.files import SHIPPED

DRIFT_FILE = SHIPPED / "drift.csv"
HALVED = "Half the memory"
"""The one condition that is a fault, and that the guard must catch."""
TOLERANCE_RANGE = 1, 3


def read_drift() -> pd.DataFrame:
    """Points of A: a row per guarded method and a column per condition."""
    return pd.read_csv(DRIFT_FILE, index_col="run")


def tolerances(drift: pd.DataFrame) -> pd.Series:
    """Three times a run's largest drift. Its draws can all be small by luck, so none counts below the median."""
    largest = drift.drop(columns=HALVED, errors="ignore").abs().max(axis=1)
    return (3 * largest.clip(lower=largest.median())).clip(*TOLERANCE_RANGE)

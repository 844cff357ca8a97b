"""How far a retrained run lands from the shipped one when only the arithmetic differs."""

import pandas as pd

from esa.files import SHIPPED
from esa.methods import METHODS
from esa.runs.experiment import Experiment
from esa.runs.search import on_validation

DRIFT_FILE = SHIPPED / "drift.csv"
# At its tuned rate, rounding alone moves BiC by tens of points on MNIST. No tolerance for that could ever fail.
_STEADIER = {"bic": on_validation(Experiment("mnist", "bic"), lr=0.01)}
GUARDED = [*(_STEADIER.get(name) or Experiment("mnist", name) for name in METHODS), Experiment("cifar100", "esa")]


def read_drift() -> pd.DataFrame:
    """Points of A: a row per guarded run and a column per condition."""
    return pd.read_csv(DRIFT_FILE, index_col="run")


def tolerances(drift: pd.DataFrame) -> pd.Series:
    """Three times a run's largest drift. Its draws can all be small by luck, so none counts below the median."""
    largest = drift.abs().max(axis=1)
    return 3 * largest.clip(lower=largest.median())

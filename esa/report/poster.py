"""The figures that the poster prints (Mei and Hwang, ICASSP 2024), and the settings they belong to."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from esa.runs.experiment import Experiment, SplitKind

GUESSED_OVERLAP = 0.4


@cache
def figures() -> pd.DataFrame:
    table = pd.read_csv(Path(__file__).with_name("poster.csv"))
    # Table 3 heads a column Overlap30, with figures that lie between those of 30 and 50.
    guessed = (table["table"] == 3) & (table["printed_overlap"] == 0.3)
    return table.assign(overlap=table["printed_overlap"].mask(guessed, GUESSED_OVERLAP), guessed=guessed)


def column_for(experiment: Experiment) -> pd.DataFrame:
    """The poster's rows for this experiment's setting, by method. Empty if it has no such column."""
    table = figures()
    if experiment.split_kind is not SplitKind.GENERATED:
        return table[:0].set_index("method")
    usual = Experiment(experiment.dataset, overlap=experiment.overlap)
    same = replace(experiment, method=usual.method, seed=usual.seed, recipe=usual.recipe, options={}) == usual
    rows = (table["dataset"] == experiment.dataset) & (table["overlap"] == experiment.overlap) & same
    return table[rows].set_index("method")

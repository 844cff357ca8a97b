"""The table on the book's front page and in the README."""

from collections.abc import Sequence
from itertools import product

import pandas as pd

from esa.report import poster, tables
from esa.runs.experiment import Experiment
from esa.runs.record import Run
from esa.studies.contest import DATASETS, SEEDS

ROWS = ("joint", "icarl", "esa", "esa_plus", "slda_wide")


def headline_experiments(seeds: Sequence[int] = SEEDS, recipe: str = "cpu") -> list[Experiment]:
    return [Experiment(*each, recipe=recipe) for each in product(DATASETS, ROWS, seeds)]


def headline(runs: Sequence[Run]) -> pd.DataFrame:
    table = tables.summary(runs)
    printed = (poster.column_for(Experiment(name))["A"]["esa"] for name in DATASETS)
    table.loc["The poster's ESA"] = [tables.plus_minus(each, digits=2) for each in printed]
    kept = tables.means(runs, "megabytes").iloc[:, -1].map("{:.0f}".format)
    return table.assign(**{"MB kept on CIFAR-100": kept}).fillna(tables.MISSING)

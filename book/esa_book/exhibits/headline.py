"""The tables on the book's front page and in the README."""

from collections.abc import Sequence
from itertools import product

import pandas as pd

from esa.report import poster, tables
from esa.report.cells import MISSING, plus_minus
from esa.report.measures import runs_by_setting
from esa.report.names import method_title
from esa.runs.experiment import Experiment
from esa.runs.record import Run
from esa_book.studies import deep
from esa_book.studies.contest import DATASETS, SEEDS

ROWS = ("joint", "icarl", "esa", "esa_plus", "slda_wide")
DEEP_ROWS = ("joint", "icarl", "bic", "esa", "esa_plus", "tandem")


def headline_experiments(seeds: Sequence[int] = SEEDS, recipe: str = "cpu") -> list[Experiment]:
    return [Experiment(*each, recipe=recipe) for each in product(DATASETS, ROWS, seeds)]


def _above_the_posters(runs: Sequence[Run], *methods: str) -> pd.DataFrame:
    table = tables.summary(runs)
    printed = [poster.column_for(group[0].experiment)["A"] for group in runs_by_setting(runs).values()]
    for name in methods:
        cells = [plus_minus(column[name], digits=2) for column in printed]
        table.loc[f"The poster's {method_title(name)}"] = cells
    return table


def deep_headline_runs() -> list[Run]:
    return deep.stored_like(deep.IN_TABLES, DEEP_ROWS)


def _with_sizes(table: pd.DataFrame, runs: Sequence[Run], column: int) -> pd.DataFrame:
    kept = tables.means(runs, "megabytes").iloc[:, column].map(plus_minus, digits=0)
    return table.assign(**{"MB kept on CIFAR-100": kept}).fillna(MISSING)


def deep_headline(runs: Sequence[Run]) -> pd.DataFrame:
    return _with_sizes(_above_the_posters(runs, "joint", "esa"), runs, column=0)


def headline(runs: Sequence[Run]) -> pd.DataFrame:
    return _with_sizes(_above_the_posters(runs, "esa"), runs, column=-1)

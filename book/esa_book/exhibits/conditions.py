"""How the contest changes under other conditions, and how near each brings it to the poster's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from esa.report import poster
from esa.report.cells import MISSING, plus_minus, spread
from esa.report.compare import Difference
from esa.report.figures import ROW_INCHES
from esa.report.names import method_title, setting_titles
from esa.report.panels import LOOKS, panels
from esa.report.tables import plain
from esa.runs.experiment import Experiment
from esa.runs.record import Run

OURS, POSTERS = "As in Table 1", "The poster's"


def accuracies(steps: Mapping[str, Sequence[Run]]) -> pd.DataFrame:
    """A row per condition and run, at its best epoch. Before them comes the first step at its last epoch."""
    first = next(iter(steps.values()))
    settings = {run.experiment.dataset: replace(run.experiment, options={}) for run in first}
    titles = dict(zip(settings, setting_titles(list(settings.values())), strict=True))
    scored = [(OURS, run.experiment, run.accuracy) for run in first]
    scored += [(step, run.experiment, run.best_epoch_accuracy) for step, runs in steps.items() for run in runs]
    rows = [(titles[each.dataset], step, method_title(each.method), each.seed, A) for step, each, A in scored]
    for dataset, title in titles.items():
        printed = poster.column_for(Experiment(dataset))["A"]
        rows += [(title, POSTERS, method_title(str(method)), 0, A) for method, A in printed.items()]
    return pd.DataFrame(rows, columns=["setting", "condition", "method", "seed", "A"])


def means(table: pd.DataFrame) -> pd.DataFrame:
    """Plain floats, with a row per setting and method, and a column per condition."""
    return table.pivot_table("A", ["setting", "method"], "condition", sort=False)


def by_method(table: pd.DataFrame, conditions: Sequence[str]) -> pd.DataFrame:
    """The named conditions beside the poster's figures, with a block of rows for each setting that has them all."""
    cells = table.pivot_table("A", ["setting", "method"], "condition", spread, sort=False)[list(conditions)]
    if POSTERS in (mean := means(table)):
        cells[POSTERS] = mean[POSTERS].map(lambda printed: plus_minus(printed, digits=2))
    return plain(cells.dropna())


def standings(table: pd.DataFrame) -> pd.DataFrame:
    """For each setting and condition: where ESA stands, and how like the poster's the whole ranking is."""
    rows = {}
    for setting, of_setting in table[table["method"] != "Joint"].groupby("setting", sort=False):
        mean = of_setting.pivot_table("A", "method", "condition", sort=False)
        for condition, runs in of_setting.groupby("condition", sort=False):
            by_seed, rival = runs.pivot_table("A", "seed", "method"), mean[condition].drop("ESA").idxmax()
            agreement = mean[condition].corr(mean[POSTERS], "spearman") if POSTERS in mean else float("nan")
            rows[setting, condition] = {
                "ESA's place": int(mean[condition].rank(ascending=False, method="min")["ESA"]),
                "Top baseline": rival,
                "ESA's lead": Difference.of((by_seed["ESA"] - by_seed[rival]).tolist()),
                "Agreement": MISSING if condition == POSTERS else plus_minus(agreement, digits=2),
            }
    return pd.DataFrame(rows).T


def towards_the_poster(mean: pd.DataFrame, condition: str) -> Figure:
    """For one setting of `means`: each method's move from our conditions to another, beside the poster's figure."""
    figure, (panel,) = panels(1, 1.2 + 1.2 * ROW_INCHES * len(mean))
    panel.hlines(mean.index, mean[OURS], mean[condition], color="0.8")
    panel.plot(mean[OURS], mean.index, "o", color="0.6", label=OURS)
    panel.plot(mean[condition], mean.index, "s", color=LOOKS["ESA"][0], label=condition)
    panel.plot(mean[POSTERS], mean.index, "kD", fillstyle="none", label=POSTERS)
    panel.set(xlabel="Accuracy (%)", ylim=(len(mean) - 0.5, -0.5))
    panel.grid(axis="x")
    figure.legend(loc="outside upper center", ncols=3, columnspacing=0.8, handletextpad=0)
    return figure

"""The book's plots. Every line and point is named in words, and neighbouring panels share their scale."""

from collections.abc import Sequence
from copy import deepcopy
from io import BytesIO
from pathlib import Path

import matplotlib
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from esa.plumbing.editable import write_outputs
from esa.plumbing.files import PathLike
from esa.report import poster
from esa.report.measures import Runs, measures
from esa.report.names import SUBJECT, method_title, setting_titles
from esa.report.panels import LOOKS, OTHER, STYLE, blank, grid, lines, panels, titled_blocks, wrapped
from esa.runs.record import Run
from esa.runs.search import Search

ACCURACY = "A, last accuracy (%)"
ROW_INCHES = 0.2
COLUMN_INCHES = 3.25


def _rows_across(panel: Axes, title: object) -> None:
    panel.set(title=wrapped(title), xlabel="", ylabel="")
    panel.tick_params(axis="y", length=0)
    panel.grid(axis="x")
    panel.set_axisbelow(True)


def accuracy_by_task(runs: Runs) -> Figure:
    """Accuracy on the classes seen so far, after each task."""
    x, y = "After task", "Accuracy on seen classes (%)"
    table = pd.DataFrame(
        {"setting": row.setting, "method": row.method, x: task, y: accuracy}
        for _, row in measures(runs).iterrows()
        for task, accuracy in row.run.accuracy_by_task.items()
    )
    return lines(table, x, y)


def final_accuracy(runs: Runs, with_poster: bool = False) -> Figure:
    """A for each row: the mean as a bar, and each seed as a dot."""
    table = measures(runs)
    names = list(table["method"].unique())
    figure, axes = panels(table["setting"].nunique(), 1 + ROW_INCHES * len(names), sharex=True, sharey=True)
    palette = {name: LOOKS[name][0] if name == SUBJECT else "0.8" for name in names}
    keys = {}
    for panel, (title, rows) in zip(axes, table.groupby("setting", sort=False), strict=True):
        where = {"data": rows, "x": "A", "y": "method", "order": names, "ax": panel, "legend": False}
        sns.barplot(**where, hue="method", palette=palette, errorbar=None, alpha=0.7)
        sns.stripplot(**where, color="k", size=2.5, jitter=False)
        keys["Ours, one seed"] = panel.plot([], [], "k.")[0]
        printed = poster.column_for(rows["run"].iloc[0].experiment)["A"].rename(method_title).reindex(names)
        if with_poster and printed.notna().any():
            keys["The poster's"] = panel.plot(printed, range(len(names)), "kD", fillstyle="none", markersize=5)[0]
        _rows_across(panel, title)
        panel.set(xlabel=ACCURACY, ylim=(len(names) - 0.5, -0.5))
    figure.legend(
        keys.values(),
        keys.keys(),
        loc="outside upper right",
        ncols=2,
        frameon=False,
        borderpad=0,
        borderaxespad=0.2,
    )
    return figure


def accuracy_against(runs: Sequence[Run], field: str, label: str, log: bool = False) -> Figure:
    """A against one field of the experiment, such as memory, with a panel per dataset."""
    table = measures(runs).rename(columns={"A": ACCURACY})
    table[label] = [getattr(run.experiment, field) for run in table["run"]]
    table["setting"] = table["setting"].str.split(", ").str[0]
    return lines(table, label, ACCURACY, log, deviation=True)


def accuracy_against_cost(runs: Runs) -> Figure:
    """Each row's mean A, best first, beside its kept bytes and its time."""
    table = measures(runs)
    mean = table.groupby(["setting", "method"], sort=False)[["A", "megabytes", "seconds"]].mean().reset_index()
    settings = mean.groupby("setting", sort=False)
    figure, blocks = titled_blocks(0.9 + ROW_INCHES * settings["method"].size())
    for block, (_, rows) in zip(blocks, settings, strict=True):
        labels = {"A": "A (%)", "megabytes": "Kept MB", "seconds": "Core seconds"}
        for panel, (measure, label) in zip(grid(block, 3, 3, sharey=True), labels.items(), strict=True):
            sns.stripplot(rows.sort_values("A")[::-1], x=measure, y="method", color="k", jitter=False, ax=panel)
            _rows_across(panel, label)
            panel.grid(axis="y")
            if measure == "A":
                panel.set(xlim=(0, 105), xticks=(0, 50, 100))
            elif mean[measure].notna().any():
                panel.set(xscale="log", xlim=(mean[measure].min() / 2, mean[measure].max() * 2))
                panel.xaxis.set(major_locator=LogLocator(numticks=5), minor_locator=NullLocator())
                panel.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    return figure


def learning_rates(searches: Sequence[Search]) -> Figure:
    """Validation accuracy against the learning rate, with the better batches and other settings at their start."""
    x, y = "Learning rate", "A on validation (%)"
    titles = setting_titles([each.experiment for each in searches])
    table = pd.DataFrame(
        [
            (setting, method_title(search.experiment.method), trial.options["lr"], run.accuracy)
            for setting, search in zip(titles, searches, strict=True)
            for trial, run in search.first_step().items()
        ],
        columns=["setting", "method", x, y],
    )
    return lines(table.groupby(["setting", "method", x], sort=False).max().reset_index(), x, y, log=True)


def gains(table: pd.DataFrame, label: str) -> Figure:
    """Differences from a reference as bars, with a panel per column."""
    figure, axes = panels(len(table.columns), 0.9 + ROW_INCHES * len(table), sharex=True, sharey=True)
    for panel, title in zip(axes, table, strict=True):
        sns.barplot(x=table[title].to_numpy(), y=table.index, color=OTHER[0], errorbar=None, ax=panel)
        panel.axvline(0, color="k", linewidth=0.8)
        _rows_across(panel, title)
    figure.supxlabel(label)
    return figure


def heatmaps(tables: dict[str, pd.DataFrame], label: str) -> Figure:
    """Small tables of percentages as coloured grids, with their values."""
    heights = [0.9 + 0.24 * len(table) for table in tables.values()]
    figure = blank(sum(heights))
    for panel, (title, table) in zip(
        grid(figure, len(tables), 1, height_ratios=heights), tables.items(), strict=True
    ):
        look = {"cmap": "Blues", "annot": table.shape[1] <= 12, "fmt": ".0f", "cbar": False}
        sns.heatmap(table, vmin=0, vmax=100, ax=panel, **look)
        panel.set_title(title)
        panel.tick_params(length=0, labelrotation=0)
    figure.colorbar(panel.collections[0], ax=figure.axes, label=label, aspect=15 * len(tables))
    return figure


def save(figure: Figure, path: PathLike, inches: float = COLUMN_INCHES) -> None:
    """Write a plot as PDF, SVG or PNG, by the path's ending, scaled to a paper's column."""
    figure, scale = deepcopy(figure), inches / figure.get_figwidth()
    figure.set_size_inches(figure.get_size_inches() * scale)
    for text in figure.findobj(Text):
        text.set_fontsize(float(text.get_fontsize()) * scale)
    for panel in figure.axes:
        panel.tick_params(labelsize=STYLE["font.size"] * scale, length=3.5 * scale, pad=3.5 * scale)
        panel.xaxis.labelpad = panel.yaxis.labelpad = 4 * scale
    figure.set_layout_engine("constrained", h_pad=0.02 * scale, w_pad=0.02 * scale)
    # Publishers refuse matplotlib's usual Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(content := BytesIO(), format=Path(path).suffix[1:], dpi=300)
    write_outputs({Path(path): content.getvalue()})

"""The book's plots. A method keeps its colour and marker, so colour is never the only cue."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, NullLocator, StrMethodFormatter

from esa.data.dataset import Images
from esa.engine.learner import Learner
from esa.methods import METHODS
from esa.report import poster
from esa.report.measures import Runs, measures
from esa.report.names import method_title, setting_titles
from esa.runs.record import Run
from esa.runs.search import Search

# The colours are from the Okabe-Ito and Paul Tol palettes, made for colour-blind readers.
LOOKS = {method_title(name): method.look for name, method in METHODS.items()}
OTHER = Learner.look
ACCURACY = "A, last accuracy (%)"
STYLE: dict[Any, Any] = {
    "figure.dpi": 110,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # A class named with dollar signs stays text.
}


def _look(name: object, size: int = 5) -> dict[str, Any]:
    colour, marker = LOOKS.get(str(name), OTHER)
    return {"color": colour, "marker": marker, "markersize": size, "linewidth": 2.4 if name == "ESA" else 1.1}


def _panels(count: int, height: float = 3.2, **shared: Any) -> tuple[Figure, list[Axes]]:
    columns = count if count <= 3 else 2
    rows = math.ceil(count / columns)
    figure, grid = plt.subplots(rows, columns, figsize=(8, height * rows), squeeze=False, **shared)
    for unused in grid.flat[count:]:
        unused.remove()
    plt.close(figure)  # A notebook shows the returned figure; pyplot would show it a second time.
    return figure, list(grid.flat[:count])


def _by_setting(table: pd.DataFrame, axes: list[Axes], by: str = "setting") -> Iterator[tuple[Axes, pd.DataFrame]]:
    for panel, (title, rows) in zip(axes, table.groupby(by, sort=False), strict=True):
        panel.set_title(str(title))
        panel.grid(alpha=0.25)
        yield panel, rows


def _legend(figure: Figure) -> Figure:
    entries = {
        label: line for panel in figure.axes for line, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=min(len(entries), 6))
    return figure


def accuracy_by_task(runs: Runs) -> Figure:
    """Accuracy on the classes seen so far, after each task."""
    table = measures(runs)
    figure, axes = _panels(table["setting"].nunique(), 3.6)
    for panel, rows in _by_setting(table, axes):
        for name, group in rows.groupby("method", sort=False):
            curve = pd.concat([run.accuracy_by_task for run in group["run"]], axis=1).mean(axis=1)
            panel.plot(curve, label=name, **_look(name, size=10 if len(curve) == 1 else 5))
        panel.set(xlabel="After task", ylabel="Accuracy on seen classes (%)")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _legend(figure)


def final_accuracy(runs: Runs, with_poster: bool = False) -> Figure:
    """A for each row: the mean as a bar, and each seed as a dot."""
    table = measures(runs)
    names = list(table["method"].unique())
    figure, axes = _panels(table["setting"].nunique(), 1.1 + 0.22 * len(names), sharey=True)
    for panel, rows in _by_setting(table, axes):
        mean = rows.groupby("method")["A"].mean().reindex(names)
        panel.barh(names, mean, color=[LOOKS.get(name, OTHER)[0] for name in names], alpha=0.6)
        panel.plot(rows["A"], rows["method"], "k.", markersize=3, label="Ours, one seed")
        printed = poster.column_for(rows["run"].iloc[0].experiment)["A"].rename(method_title)
        printed = printed[printed.index.isin(names)]
        if with_poster and len(printed):
            panel.plot(printed, printed.index, "kD", fillstyle="none", markersize=5, label="The poster's")
        panel.set(xlabel=ACCURACY, ylim=(len(names) - 0.5, -0.5))
    return _legend(figure)


def accuracy_against(runs: Sequence[Run], field: str, label: str, log: bool = False) -> Figure:
    """A against one field of the experiment, such as memory, with a panel per dataset."""
    table = measures(runs)
    table["x"] = [getattr(run.experiment, field) for run in table["run"]]
    table["dataset"] = table["setting"].str.split(", ").str[0]
    figure, axes = _panels(table["dataset"].nunique())
    for panel, rows in _by_setting(table, axes, by="dataset"):
        for name, group in rows.groupby("method", sort=False):
            points = group.groupby("x")["A"].agg(["mean", "std"])
            panel.errorbar(points.index, points["mean"], points["std"], label=name, capsize=2, **_look(name))
        panel.set(xlabel=label, ylabel=ACCURACY, xscale="log" if log else "linear")
        panel.set_xticks(rows["x"].dropna().unique())
        panel.xaxis.set(minor_locator=NullLocator(), major_formatter=StrMethodFormatter("{x:g}"))
    return _legend(figure)


def accuracy_against_cost(runs: Runs) -> Figure:
    """Each row's mean A against its kept bytes and against its time, with a pair of panels per setting."""
    table = measures(runs)
    mean = table.groupby(["setting", "method"], sort=False)[["A", "megabytes", "seconds"]].mean().reset_index()
    figure, axes = _panels(2 * table["setting"].nunique(), 3.0, sharey="row")
    for side, (cost, label) in enumerate({"megabytes": "Kept MB", "seconds": "Core seconds"}.items()):
        for panel, rows in _by_setting(mean, axes[side::2]):
            for name, point in rows.groupby("method", sort=False):
                panel.plot(point[cost], point["A"], label=name, linestyle="none", **_look(name, size=7))
            panel.set(xlabel=label, ylabel="" if side else ACCURACY, xscale="log")
            panel.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
            panel.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    return _legend(figure)


def learning_rates(searches: Sequence[Search]) -> Figure:
    """Validation accuracy against the learning rate, with the better batches and other settings at their start."""
    table = pd.DataFrame(
        {
            "setting": setting,
            "method": method_title(search.experiment.method),
            "lr": trial.options["lr"],
            "A": run.accuracy,
        }
        for setting, search in zip(setting_titles([each.experiment for each in searches]), searches, strict=True)
        for trial, run in search.first_step().items()
    )
    figure, axes = _panels(table["setting"].nunique(), 4.2)
    for panel, rows in _by_setting(table, axes):
        for name, group in rows.groupby("method", sort=False):
            panel.plot(group.groupby("lr")["A"].max(), label=name, **_look(name))
        panel.set(xlabel="Learning rate", ylabel="A on validation (%)", xscale="log")
        panel.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    return _legend(figure)


def gains(table: pd.DataFrame, label: str) -> Figure:
    """Differences from a reference as bars, with a panel per column."""
    figure, axes = _panels(len(table.columns), 1.0 + 0.22 * len(table), sharey=True)
    for panel, title in zip(axes, table, strict=True):
        panel.barh(table.index, table[title], color=OTHER[0])
        panel.axvline(0, color="k", linewidth=0.8)
        panel.set(title=title, xlabel=label, ylim=(len(table) - 0.5, -0.5))
        panel.grid(alpha=0.25)
    return figure


def heatmaps(tables: dict[str, pd.DataFrame], label: str) -> Figure:
    """Small tables of percentages as coloured grids, with their values."""
    figure, axes = _panels(len(tables), 3.8)
    for panel, (title, table) in zip(axes, tables.items(), strict=True):
        image = panel.imshow(table, vmin=0, vmax=100, cmap="cividis", aspect="auto")
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            if not np.isnan(value):
                panel.text(column, row, f"{value:.0f}", ha="center", va="center", color="k" if value > 55 else "w")
        panel.set(title=title, xlabel=table.columns.name, ylabel=table.index.name)
        panel.set_xticks(range(table.shape[1]), table.columns)
        panel.set_yticks(range(table.shape[0]), table.index)
    figure.colorbar(image, ax=axes, label=label)
    return figure


def task_by_class(counts: pd.DataFrame) -> Figure:
    """A split's counts as a picture."""
    figure, (panel,) = _panels(1, 2.8)
    image = panel.imshow(counts.where(counts > 0), norm=LogNorm(), cmap="cividis_r", aspect="auto")
    panel.set(xlabel="Class, in order of arrival", ylabel="Task")
    panel.set_yticks(range(len(counts)), counts.index)
    if len(counts.columns) <= 20:
        panel.set_xticks(range(len(counts.columns)), counts.columns)
    figure.colorbar(image, label="Training images", format="{x:g}").minorticks_off()
    return figure


def tails(counts: pd.DataFrame) -> Figure:
    """Each task's class sizes from largest to smallest, and those of all tasks together."""
    figure, (each, union) = _panels(2, 3.0, sharey=True)
    colours = plt.get_cmap("cividis")(np.linspace(0, 0.9, len(counts)))
    for colour, (task, sizes) in zip(colours, counts.iterrows(), strict=True):
        ranked = sorted(sizes[sizes > 0], reverse=True)
        label = f"Task {task}" if task in (counts.index[0], counts.index[-1]) else None
        each.plot(range(1, len(ranked) + 1), ranked, ".-", color=colour, markersize=3, linewidth=1, label=label)
    union.plot(range(1, len(counts.columns) + 1), sorted(counts.sum(), reverse=True), "k.-", markersize=3)
    each.set(title="Each task", ylabel="Training images", yscale="log")
    each.yaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    each.legend()
    union.set_title("All tasks together")
    for panel in (each, union):
        panel.set_xlabel("Class, by size")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def samples(images: Images, per_class: int = 12, classes: int = 10) -> Figure:
    """The first images of a task's classes, from its largest class to its smallest."""
    ranked = sorted(images.sizes, key=lambda name: -images.sizes[name])
    names = [ranked[rank] for rank in np.unique(np.linspace(0, len(ranked) - 1, classes).round().astype(int))]
    height, width, _ = images.pixels.shape[1:]
    sheet = np.full((len(names), height + 2, per_class, width + 2, 3), 255, dtype=np.uint8)
    for row, name in enumerate(names):
        for column, pixels in enumerate(images.pixels[images.labels == name][:per_class]):
            sheet[row, 1:-1, column, 1:-1] = pixels
    figure, (panel,) = _panels(1, 0.3 + 0.5 * len(names))
    panel.imshow(sheet.reshape(len(names) * (height + 2), -1, 3))
    panel.set_yticks((np.arange(len(names)) + 0.5) * (height + 2), [f"{n} ({images.sizes[n]:,})" for n in names])
    panel.set(xticks=[], frame_on=False, ylabel="Class (its images in this task)")
    return figure

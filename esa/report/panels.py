"""What all plots share: a size that suits a phone, and ways to name a line without its colour."""

import math
import textwrap
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from esa.engine.learner import Learner
from esa.methods import METHODS
from esa.report.names import SUBJECT, method_title

# The colours are from the Okabe-Ito and Paul Tol palettes, made for colour-blind readers.
LOOKS = {method_title(name): method.look for name, method in METHODS.items()}
OTHER = Learner.look
INCHES = 5  # On a phone 390 pixels wide, 10 points are then about 10 pixels.
STYLE: dict[Any, Any] = {
    "figure.dpi": 110,
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "axes.titlesize": 10,
    "figure.labelsize": 10,
    "figure.titlesize": 11,
    "figure.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "text.parse_math": False,  # A class named with dollar signs stays text.
}
MOST_LINES = 4
"""With more methods than this, each gets a panel of its own."""
SMALL_PANELS_ACROSS = 5


def blank(height: float) -> Figure:
    return Figure(figsize=(INCHES, height), layout="constrained")


def grid(figure: Any, count: int, across: int, **shared: Any) -> list[Axes]:
    """`count` panels in a figure or subfigure, row by row."""
    across = min(count, across)
    panels = list(figure.subplots(math.ceil(count / across), across, squeeze=False, **shared).flat)
    for index in range(count, len(panels)):
        panels[index].remove()
        panels[index - across].tick_params(labelbottom=True)
    return panels[:count]


def panels(count: int, height: float, across: int = 2, **shared: Any) -> tuple[Figure, list[Axes]]:
    """`height` is that of one row of panels, in inches."""
    figure = blank(height * math.ceil(count / across))
    return figure, grid(figure, count, across, **shared)


def titled_blocks(heights: pd.Series) -> tuple[Figure, list[SubFigure]]:
    """Subfigures, one under another. `heights` gives the inches of each, by its title."""
    figure = blank(heights.sum())
    blocks = list(figure.subfigures(len(heights), squeeze=False, height_ratios=heights.to_numpy()).flat)
    for block, title in zip(blocks, heights.index, strict=True):
        block.suptitle(wrapped(title, 45))
    return figure, blocks


def wrapped(text: object, letters: int = 22) -> str:
    return textwrap.fill(str(text), letters)


def lines(table: pd.DataFrame, x: str, y: str, log: bool = False, deviation: bool = False) -> Figure:
    """The mean of `y` against `x`, for each "method" in each "setting". The columns' names label the axes."""
    table = table.dropna(subset=[x, y])
    draw = _labelled_lines if table.groupby("setting")["method"].nunique().max() <= MOST_LINES else _small_panels
    figure = draw(table, x, y, log, deviation)
    low, high = min(each.dataLim.y0 for each in figure.axes), max(each.dataLim.y1 for each in figure.axes)
    margin = max(0.07 * (high - low), 1)
    for panel in figure.axes:
        panel.set(xlabel="", ylabel="", ylim=(low - margin, high + margin))
        panel.grid()
        if draw is _labelled_lines:
            _label_ends(panel)
    figure.supylabel(y)
    return figure


def _line(panel: Axes, rows: pd.DataFrame, x: str, y: str, deviation: bool, **look: Any) -> None:
    spread = {"errorbar": "sd" if deviation else None, "err_style": "bars"}
    sns.lineplot(rows, x=x, y=y, ax=panel, legend=False, markeredgecolor=look["color"], **spread, **look)


def _x_axis(panel: Axes, values: pd.Series, log: bool, most: int) -> None:
    if log:
        ticks = np.unique(values)
        panel.set_xscale("log")
        panel.set_xticks(ticks[:: math.ceil(len(ticks) / (most - 0.4))])  # A little further apart, for "0.001".
        panel.xaxis.set_minor_locator(NullLocator())
    else:
        panel.xaxis.set_major_locator(MaxNLocator(most, integer=values.dtype.kind == "i", min_n_ticks=1))
    panel.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))


def _labelled_lines(table: pd.DataFrame, x: str, y: str, log: bool, deviation: bool) -> Figure:
    figure, axes = panels(table["setting"].nunique(), 2.7, across=1)
    for panel, (title, rows) in zip(axes, table.groupby("setting", sort=False), strict=True):
        for name, own in rows.groupby("method", sort=False):
            shade, marker = LOOKS.get(str(name), OTHER)
            _line(panel, own, x, y, deviation, color=shade, marker=marker, gid=str(name))
        panel.set_title(wrapped(title, 45))
        _x_axis(panel, rows[x], log, most=10)
    figure.supxlabel(x)
    return figure


def _label_ends(panel: Axes) -> None:
    """Write each line's name in the right margin, in the order in which the lines end."""
    low, high = panel.get_ylim()
    named = [line for line in panel.lines if line.get_gid()]
    ends = sorted(((np.asarray(line.get_xydata())[-1], line.get_gid()) for line in named), key=lambda e: -e[0][1])
    gap, place = 0.1, math.inf
    for rank, (end, name) in enumerate(ends):
        room_for_the_rest = gap * (len(ends) - rank - 1)
        place = min(max((end[1] - low) / (high - low), room_for_the_rest), place - gap)
        leader = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.7, "relpos": (0, 0.5), "shrinkB": 4}
        panel.annotate(str(name), end, (1.04, place), textcoords="axes fraction", va="center", arrowprops=leader)


def _small_panels(table: pd.DataFrame, x: str, y: str, log: bool, deviation: bool) -> Figure:
    """The subject is dashed in every panel, as the line to compare with."""
    settings = table.groupby("setting", sort=False)
    rows_of_panels = (settings["method"].nunique() / SMALL_PANELS_ACROSS).map(math.ceil)
    figure, blocks = titled_blocks(0.6 + 1.15 * rows_of_panels)
    for block, (_, rows) in zip(blocks, settings, strict=True):
        methods = rows.groupby("method", sort=False)
        subject = rows[rows["method"] == SUBJECT].groupby(x)[y].mean()
        axes = grid(block, len(methods), SMALL_PANELS_ACROSS, sharex=True, sharey=True)
        for panel, (name, own) in zip(axes, methods, strict=True):
            panel.plot(subject, color="0.55", linestyle="--", linewidth=1)
            _line(panel, own, x, y, deviation, color="k", marker="o", markersize=3, linewidth=1.2)
            panel.set_title(wrapped(name, 11))
        _x_axis(axes[0], rows[x], log, most=2 if log else 3)
        axes[0].yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 2.5, 5, 10]))
        block.supxlabel(f"{x} (dashed: {SUBJECT})" if len(subject) else x)
    return figure

"""The pictures of an evaluation and of counts. Class names stay text, whatever signs they hold."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

MOST_CLASSES = 40
PER_ROW = 6


def _short(name: str) -> str:
    return name if len(name) <= 22 else f"{name[:21]}…"


def _tail(name: str, most: int = 24) -> str:
    """Files and folders differ at the end of their names."""
    name = name.encode(errors="replace").decode()
    return name if len(name) <= most else f"…{name[1 - most :]}"


def as_png(figure: Figure) -> bytes:
    figure.savefig(file := BytesIO(), format="png", dpi=130)
    return file.getvalue()


def confusion(counts: pd.DataFrame) -> Figure:
    """Of very many classes, those that are confused most."""
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * np.diag(counts)
    names = sorted(mistakes.nlargest(MOST_CLASSES).index)
    shown = counts.loc[names, names].to_numpy()
    shares = 100 * shown / counts.loc[names].sum(axis=1).clip(lower=1).to_numpy()[:, None]
    side = 3 + 0.28 * len(names)
    figure = Figure((side + 1, side), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=100), shrink=0.6, label="Share of the true class (%)"
    )
    for row, column in np.argwhere(shown):
        colour = "white" if shares[row, column] > 55 else "black"
        axes.text(column, row, str(shown[row, column]), ha="center", va="center", size=7, color=colour)
    axes.set_xticks(range(len(names)), map(_short, names), rotation=90, parse_math=False)
    axes.set_yticks(range(len(names)), map(_short, names), parse_math=False)
    title = "Images" if len(names) == len(counts) else f"The {len(names)} most confused of {len(counts)} classes"
    axes.set(xlabel="The model's label", ylabel="True class", title=title)
    return figure


def errors(table: pd.DataFrame, pictures: Mapping[str, np.ndarray]) -> Figure:
    rows = max(1, -(-len(pictures) // PER_ROW))
    figure = Figure((1.9 * PER_ROW, 0.4 + 2.4 * rows), layout="constrained")
    figure.suptitle("The most confident errors" if pictures else "No errors")
    for place, (path, truth, label, confidence) in enumerate(table.head(len(pictures)).to_numpy(), 1):
        axes = figure.add_subplot(rows, PER_ROW, place)
        axes.imshow(pictures[path])
        axes.set_title(f"is {_short(truth)}\nnot {_short(label)}, {confidence:.0%}", size=8, parse_math=False)
        axes.set(xticks=[], yticks=[])
        axes.set_xlabel(fill(_tail(Path(path).name, 84), 28), size=7, parse_math=False)
    return figure


def counts(table: pd.DataFrame) -> Figure:
    """A panel for each of the commonest classes, across the folders. One folder's classes share a panel."""
    totals, folders = table.groupby("class")[["estimate", "predicted"]].sum().max(axis=1), table["folder"].unique()
    names = totals[totals > 0].nlargest(MOST_CLASSES).index
    if len(folders) == 1:
        panels = {folders[0]: table.set_index("class").loc[names]}
    else:
        panels = {name: table[table["class"] == name].set_index("folder").reindex(folders) for name in names}
    places = len(next(iter(panels.values())))
    across = max(1, min(len(panels), int(14 / (width := max(3.0, 1 + 0.2 * places)))))
    down = -(-len(panels) // across)
    figure = Figure((max(7, width * across), 1.8 + max(3, 1.7 * down)), layout="constrained")
    for number, (title, rows) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(down, across, number)
        reach = rows["estimate"] - rows["low"], rows["high"] - rows["estimate"]
        axes.errorbar(
            range(places), rows["estimate"], reach, fmt="o", ms=4, label="Estimate, with its 95% interval"
        )
        axes.plot(range(places), rows["predicted"], "x", color="black", ms=5, label="Predicted")
        ticks = [_tail(each) if number > len(panels) - across else "" for each in rows.index]
        axes.set_xticks(range(places), ticks, rotation=90, size=8, parse_math=False)
        axes.set_title(_tail(title), size=9, parse_math=False)
        axes.set(xlim=(-0.5, places - 0.5), ylim=(-0.04 * axes.get_ylim()[1], None))
        axes.locator_params("y", integer=True, nbins=5)
    commonest = f" of the {MOST_CLASSES} commonest classes" * int((totals > 0).sum() > MOST_CLASSES)
    figure.supylabel(f"Images{commonest}", size=10)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return figure

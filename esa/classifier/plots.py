"""The pictures of an evaluation. Class names stay text, whatever signs they hold."""

from collections.abc import Mapping
from pathlib import Path
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

MOST_CLASSES = 40
PER_ROW = 6


def _short(name: str) -> str:
    return name if len(name) <= 22 else f"{name[:21]}…"


def _ending(name: str) -> str:
    """Cameras number their files at the end."""
    name = name.encode(errors="replace").decode()
    return name if len(name) <= 84 else f"…{name[-83:]}"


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
        axes.set_xlabel(fill(_ending(Path(path).name), 28), size=7, parse_math=False)
    return figure

"""Pictures of a split."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from esa.data.dataset import Images
from esa.report.panels import panels

IMAGES = "Training images"


def stream(counts: pd.DataFrame) -> Figure:
    """The tasks side by side, with a bar for each class. It suits a split of few classes."""
    figure, axes = panels(len(counts), 2.7, across=len(counts), sharey=True, width_ratios=(counts > 0).sum(axis=1))
    arrival = (counts > 0).idxmax()
    for panel, (task, sizes) in zip(axes, counts.iterrows(), strict=True):
        sizes = sizes[sizes > 0].sort_values(ascending=False)
        new, places = arrival[sizes.index] == task, np.arange(len(sizes))
        panel.bar(places[new], sizes[new], label="A new class", color="#0072B2")
        panel.bar(places[~new], sizes[~new], label="A returning class", color="w", ec="#D55E00", hatch="/////")
        panel.set(title=f"Task {task}", yscale="log")
        panel.set_xticks(places, sizes.index)
    axes[0].set(ylabel=IMAGES, ylim=(1, 1.5 * counts.max().max()))
    axes[0].yaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    figure.supxlabel("The classes of each task, as the tasks arrive →")
    figure.legend(*axes[-1].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def task_by_class(counts: pd.DataFrame) -> Figure:
    """A split's counts as a picture."""
    figure, (panel,) = panels(1, 2.6)
    image = panel.imshow(counts.where(counts > 0), norm=LogNorm(), cmap="cividis_r", aspect="auto")
    panel.set(xlabel="Class, in order of arrival", ylabel="Task")
    panel.set_yticks(range(len(counts)), counts.index)
    if len(counts.columns) <= 20:
        panel.set_xticks(range(len(counts.columns)), counts.columns)
    figure.colorbar(image, label=IMAGES, format="{x:g}").minorticks_off()
    return figure


def tails(counts: pd.DataFrame) -> Figure:
    """Each task's class sizes from largest to smallest, and those of all tasks together."""
    figure, (each, union) = panels(2, 2.6, sharey=True)
    sizes = counts.set_axis(range(counts.shape[1]), axis=1).rename_axis("task").reset_index().melt("task")
    sizes = sizes[sizes["value"] > 0]
    sizes["rank"] = sizes.groupby("task")["value"].rank(method="first", ascending=False)
    sns.lineplot(sizes, x="rank", y="value", units="task", estimator=None, color="k", linewidth=0.8, ax=each)
    sns.lineplot(x=range(1, counts.shape[1] + 1), y=sorted(counts.sum(), reverse=True), color="k", ax=union)
    each.set(title="A line for each task", ylabel=IMAGES, yscale="log")
    each.yaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    union.set_title("All tasks together")
    for panel in (each, union):
        panel.set_xlabel("Class, by size")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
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
    figure, (panel,) = panels(1, 0.5 + 0.33 * len(names))
    panel.imshow(sheet.reshape(len(names) * (height + 2), -1, 3))
    panel.set_yticks((np.arange(len(names)) + 0.5) * (height + 2), [f"{n} ({images.sizes[n]:,})" for n in names])
    panel.set(xticks=[], frame_on=False, ylabel="Class (its images in this task)")
    return figure

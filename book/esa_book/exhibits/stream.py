"""Tables and plots of a stream, whose tasks are its months."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from esa.report.cells import plus_minus, spread
from esa.report.compare import paired
from esa.report.measures import Runs, measures
from esa.report.panels import lines, panels
from esa.runs.record import Run
from esa_book.exhibits.split_figures import IMAGES

MEASURES: dict[str, Callable[[Run], float]] = {
    "Accuracy": attrgetter("accuracy"),
    "Mean recall": attrgetter("mean_recall"),
    "Next month": Run.next_month,
}


def _by_row(runs: Runs) -> pd.DataFrame:
    table = measures(runs).set_index("method").rename_axis(None)
    columns = {name: table["run"].map(measure) for name, measure in MEASURES.items()}
    return pd.DataFrame(columns | {"Kept MB": table["megabytes"]})


def means(runs: Runs) -> pd.DataFrame:
    """Plain floats, with a row per method."""
    return _by_row(runs).groupby(level=0, sort=False).mean()


def scores(runs: Runs) -> pd.DataFrame:
    """The same, with the deviation over the seeds."""
    table = _by_row(runs).groupby(level=0, sort=False).agg(spread)
    return table.assign(**{"Kept MB": means(runs)["Kept MB"].map(plus_minus)})


def gains(runs: Sequence[Run], rivals: Mapping[str, Sequence[Run]]) -> pd.DataFrame:
    """`runs` less each rival, seed by seed, with a column per measure."""
    rows = {name: [paired(runs, rival, measure) for measure in MEASURES.values()] for name, rival in rivals.items()}
    return pd.DataFrame.from_dict(rows, "index", columns=list(MEASURES))


def confusions(runs: Sequence[Run], count: int = 8) -> pd.DataFrame:
    """The commonest errors, as means over the seeds."""
    errors: Counter[tuple[str, str]] = Counter()
    for run in runs:
        errors.update({(run.classes[a], run.classes[b]): images for a, b, images in run.diagnostics["confused"]})
    tested = dict(zip(runs[0].classes, runs[0].test_counts, strict=True))
    rows = {
        f"{truth}, taken for {label}": (images / len(runs), 100 * images / len(runs) / tested[truth])
        for (truth, label), images in errors.most_common(count)
    }
    return pd.DataFrame.from_dict(rows, "index", columns=["Images", "Share of the class (%)"]).map(plus_minus)


def next_month(runs: Runs) -> Figure:
    """The accuracy on each month's images of known classes, before they are learned."""
    x, y = "Month", "Accuracy before learning it (%)"
    rows = [
        (row["setting"], row["method"], month, 100 * right / known)
        for _, row in measures(runs).iterrows()
        for month, (right, known, _) in enumerate(row["run"].diagnostics["ahead"], 2)
        if known
    ]
    return lines(pd.DataFrame(rows, columns=["setting", "method", x, y]), x, y)


def months(counts: pd.DataFrame) -> Figure:
    """`counts` has a row per class and a column per month. The classes are drawn in order of arrival."""
    counts = counts.iloc[np.lexsort((-counts.sum(axis=1), (counts.to_numpy() > 0).argmax(1)))]
    figure, (panel,) = panels(1, 1.6 + 0.15 * len(counts))
    image = panel.imshow(counts.where(counts > 0), norm=LogNorm(), cmap="cividis_r", aspect="auto")
    panel.set_yticks(range(len(counts)), counts.index, size=9)
    panel.set_xticks(range(len(counts.columns)), counts.columns, rotation=90, size=9)
    figure.colorbar(image, label=IMAGES, format="{x:g}", location="top", aspect=30, pad=0.01).minorticks_off()
    return figure

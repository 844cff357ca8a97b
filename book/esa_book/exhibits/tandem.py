"""Where Tandem's gain comes from, and what it costs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, pairwise
from statistics import mean

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from esa.plumbing.files import SHIPPED
from esa.report.cells import plus_minus, spread
from esa.report.compare import Difference, paired
from esa.report.measures import other_accuracy, runs_by_setting
from esa.report.panels import LOOKS, blank
from esa.report.tables import plain
from esa.runs.experiment import Experiment
from esa.runs.record import Run

Named = Mapping[str, Sequence[Run]]
TIMINGS_FILE = SHIPPED / "timings.csv"
PARTS = {
    "head": "Its head",
    "last network": "Its last network",
    "networks": "Its four networks",
    "head and last network": "Its head and last network",
}
STEPS = {
    "Wide SLDA": "",
    "Its head": "The folded stem and compact head",
    "Its head and last network": "+ the last network",
    "Tandem": "+ three earlier networks",
}


def _accuracies(runs: Sequence[Run], wide: Sequence[Run]) -> dict[str, pd.DataFrame]:
    """For each setting: a row per run of Tandem, with its parts and Wide SLDA on the same split."""
    of_wide = {run.split_fingerprint: run.accuracy for run in wide}

    def row(run: Run) -> dict[str, float]:
        parts = {title: other_accuracy(run, name) for name, title in PARTS.items()}
        return {"Wide SLDA": of_wide[run.split_fingerprint], **parts, "Tandem": run.accuracy}

    return {title: pd.DataFrame(map(row, group)) for title, group in runs_by_setting(runs).items()}


def parts(runs: Sequence[Run], wide: Sequence[Run]) -> pd.DataFrame:
    return pd.DataFrame({title: rows.agg(spread) for title, rows in _accuracies(runs, wide).items()})


def gains(runs: Sequence[Run], wide: Sequence[Run]) -> pd.DataFrame:
    """What each step from Wide SLDA to Tandem adds, and what all of them add."""
    pairs = {STEPS[later]: (later, earlier) for earlier, later in pairwise(STEPS)}
    pairs["Tandem less Wide SLDA"] = "Tandem", "Wide SLDA"
    return pd.DataFrame(
        {
            title: {name: Difference.of(list(rows[one] - rows[other])) for name, (one, other) in pairs.items()}
            for title, rows in _accuracies(runs, wide).items()
        }
    )


def same_bytes(tandems: Mapping[int, Sequence[Run]], rivals: Mapping[int, Sequence[Run]]) -> pd.DataFrame:
    """For each limit in megabytes, Tandem's A beside that of a rival which spends them on images."""
    rows = {}
    for megabytes, runs in tandems.items():
        row: dict[str, object] = {"Tandem": spread(pd.Series([run.accuracy for run in runs]))}
        if rival := rivals.get(megabytes):
            row["Best replay"] = spread(pd.Series([run.accuracy for run in rival]))
            row["Tandem less replay"] = paired(runs, rival)
        rows[f"Within {megabytes} MB"] = row
    return plain(pd.DataFrame(rows).T)


def _against(
    named: Named, cost: Callable[[list[Run]], float], label: str, ticks: Sequence[int], labelled_above: str = ""
) -> Figure:
    """A point for the mean of each experiment's seeds. A line joins the sizes that share a name."""
    figure = blank(3.6)
    panel = figure.subplots()
    line_colours = cycle((LOOKS["Tandem"][0], "#994455"))
    for name, runs in named.items():
        sizes: dict[Experiment, list[Run]] = {}
        for run in runs:
            sizes.setdefault(replace(run.experiment, seed=1), []).append(run)
        points = sorted((cost(seeds), mean(run.accuracy for run in seeds)) for seeds in sizes.values())
        colour = next(line_colours) if len(points) > 1 else "k"
        panel.plot(*zip(*points, strict=True), color=colour, marker="o", markersize=4, linewidth=1)
        offset, side = ((0, 9), "center") if name == labelled_above else ((5, -6), "left")
        panel.annotate(name, points[-1], offset, textcoords="offset points", ha=side, va="center", color=colour)
    panel.set(xscale="log", xlim=(ticks[0] * 0.8, ticks[-1] * 2.8), xticks=ticks, xlabel=label, ylabel="A (%)")
    panel.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_locator=NullLocator())
    panel.grid()
    return figure


def accuracy_against_bytes(named: Named) -> Figure:
    def megabytes(seeds: list[Run]) -> float:
        return mean(run.kept_bytes for run in seeds) / 1e6

    return _against(named, megabytes, "Kept MB", (10, 25, 50, 128, 250), labelled_above="Best replay")


def read_timings() -> pd.DataFrame:
    """A row for each timed run, under the key of the stored run that it repeats."""
    return pd.read_csv(TIMINGS_FILE, index_col="key", dtype={"key": str})


def timings(named: Named) -> pd.DataFrame:
    """Each timed run's minutes and its A, beside the stored run's A, which other arithmetic may have given."""
    timed = read_timings()
    titles = {run.key: f"{name} ({run.kept_bytes / 1e6:.0f} MB)" for name, runs in named.items() for run in runs}
    columns = {"core_minutes": "Core-minutes", "accuracy": "A when timed", "stored_accuracy": "A as stored"}
    return plain(timed[list(columns)].map(plus_minus).rename(index=titles, columns=columns))


def accuracy_against_minutes(named: Named) -> Figure:
    """The times are seed 1's, all from one processor. Those in the stored runs are from several."""
    timed = read_timings()["core_minutes"]

    def minutes(seeds: list[Run]) -> float:
        return next(timed[run.key] for run in seeds if run.experiment.seed == 1)

    return _against(named, minutes, "Core-minutes", (2, 5, 10, 20, 40, 80))

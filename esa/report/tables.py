"""Tables of runs. A cell is the mean ± the sample standard deviation over the seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from esa.plumbing.csvfile import csv_bytes
from esa.plumbing.editable import write_outputs
from esa.plumbing.files import PathLike
from esa.report import poster
from esa.report.cells import MISSING, Amount, as_numbers, best_cells, plus_minus, spread
from esa.report.measures import Runs, incremental, measures
from esa.report.names import method_title
from esa.runs.record import Run

LOWER_IS_BETTER = ("I", "forgetting", "seconds", "megabytes")
DETAILS = {
    "A": "A (last)",
    "average": "Average over tasks",
    "forgetting": "Forgetting",
    "frequent": "Frequent",
    "middling": "Middling",
    "rare": "Rare",
    "seconds": "Core seconds",
    "megabytes": "Kept MB",
}


def plain(table: pd.DataFrame) -> pd.DataFrame:
    index, columns = (axis.set_names([None] * axis.nlevels) for axis in table.axes)
    return table.fillna(MISSING).set_axis(index).set_axis(columns, axis=1)


def means(runs: Runs, measure: str = "A") -> pd.DataFrame:
    """Plain floats, with a row per method and a column per setting."""
    return measures(runs).pivot_table(measure, "method", "setting", sort=False)


def _winners(measured: pd.DataFrame, measure: str) -> list[tuple[str, str]]:
    """The best incremental method of each setting, where there is a contest. Ties as printed all win."""
    mean = measured[measured["incremental"]].groupby(["setting", "method"])[measure].mean().dropna().round(1)
    by_setting = (-mean if measure in LOWER_IS_BETTER else mean).groupby("setting")
    first, rivals = by_setting.rank(method="min", ascending=False) == 1, by_setting.size() > 1
    return [cell for cell in mean.index[first] if rivals[cell[0]]]


def summary(runs: Runs, measure: str = "A") -> pd.DataFrame:
    """One measure, with a row per method and a column per setting."""
    return _summary(measures(runs), measure)


def _summary(measured: pd.DataFrame, measure: str) -> pd.DataFrame:
    table = plain(measured.pivot_table(measure, "method", "setting", spread, sort=False))
    # Sets of a row and a column, so that the marks survive a transpose.
    table.attrs["best"] = {frozenset(cell) for cell in _winners(measured, measure)}
    return table


def last_and_average(runs: Runs) -> pd.DataFrame:
    """The two accuracies that papers report, with a pair of rows for each setting and a column per method."""
    measured, shown = measures(runs), {"Last": "A", "Average": "average"}
    parts = {name: _summary(measured, measure) for name, measure in shown.items()}
    rows = {(setting, name): part[setting] for setting in parts["Last"] for name, part in parts.items()}
    table = plain(pd.DataFrame(rows).T[parts["Last"].index])
    table.attrs["best"] = {
        frozenset(((setting, name), method))
        for name, measure in shown.items()
        for setting, method in _winners(measured, measure)
    }
    return table


def beside_poster(runs: Sequence[Run], measure: str = "A") -> pd.DataFrame:
    """A or I, with the poster's figure beside ours wherever it prints that setting."""
    columns, measured = {}, measures(runs)
    for setting, rows in measured.groupby("setting", sort=False):
        ours = rows.groupby("method")[measure].agg(spread).reindex(measured["method"].sort_index().unique())
        if measure == "A":
            ours["Training images"] = Amount(rows["images"].mean(), style=",.0f")
            ours["Overall IF"] = Amount(rows["overall_imbalance"].mean(), style=".0f")
        columns[setting, "ours"] = ours
        printed = poster.column_for(rows["run"].iloc[0].experiment)
        if len(printed):
            cells = zip(printed[measure], printed[f"{measure}_sd"], strict=True)
            columns[setting, "poster's (overlap guessed)" if printed["guessed"].any() else "poster's"] = pd.Series(
                [plus_minus(*cell, digits=2) for cell in cells], printed.index.map(method_title)
            ).reindex(ours.index)
    table = plain(pd.concat(columns, axis=1))
    table.attrs["best"] = {frozenset((name, (setting, "ours"))) for setting, name in _winners(measured, measure)}
    return table


def details(runs: Runs) -> pd.DataFrame:
    """Means over the seeds of all other measures, with a block of rows for each setting."""
    table = measures(runs).groupby(["setting", "method"], sort=False)[list(DETAILS)].mean()
    return plain(table.map(plus_minus).rename(columns=DETAILS))


def by_task(runs: Runs) -> pd.DataFrame:
    """The mean accuracy after each task, with a block of rows for each setting."""
    table = measures(runs)
    curves = pd.DataFrame([run.accuracy_by_task for run in table["run"]], table.index).sort_index(axis=1)
    mean = curves.groupby([table["setting"], table["method"]], sort=False).mean()
    return plain(mean.map(plus_minus).add_prefix("Task "))


def best_within(runs: Runs, megabytes: Sequence[float], seconds: Sequence[float]) -> pd.DataFrame:
    """The most accurate incremental method for each limit on size and on time. The runs share one setting."""
    mean = incremental(runs).groupby("method")[["A", "megabytes", "seconds"]].mean()

    def best(size: float, time: float) -> str:
        fitting = mean["A"][(mean["megabytes"] <= size) & (mean["seconds"] <= time)]
        return f"{fitting.idxmax()}: {fitting.max():.1f}" if len(fitting) else MISSING

    columns = {f"Up to {time:g} core seconds": [best(size, time) for size in megabytes] for time in seconds}
    return pd.DataFrame(columns, [f"Up to {size:g} MB" for size in megabytes])


def distance_from_shipped(runs: Sequence[Run]) -> pd.DataFrame:
    """For recomputed runs that the book also ships: both accuracies, and how far apart they are."""
    rows = {
        str(run.experiment): (run.accuracy, run.shipped_accuracy, run.accuracy - run.shipped_accuracy)
        for run in runs
        if run.shipped_accuracy is not None
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["New A", "Shipped A", "Distance"]).round(2)


# After a row's end, LaTeX would read [ and * as options of the line break.
_OWN_SIGNS = {ord("["): "{[}", ord("*"): "{*}", ord("|"): r"\textbar{}", ord("±"): r"$\pm$", ord("–"): "--"}
_LATEX = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_DICT, _OWN_SIGNS), "defaults"], unknown_char_warning=False
)


def _escaped(text: object) -> str:
    return str(_LATEX.unicode_to_latex(str(text)))


def to_latex(table: pd.DataFrame) -> str:
    """A booktabs table, with the best cells in bold. pandas' own escaping leaves <, [ and Greek letters alone."""
    texts = table.map(_escaped)
    styled = texts.mask(best_cells(table), r"\textbf{" + texts + "}").style
    styled = styled.format_index(_escaped, axis=0).format_index(_escaped, axis=1)
    layout = "l" * table.index.nlevels + "r" * len(table.columns)
    latex = styled.to_latex(hrules=True, column_format=layout, multicol_align="c", multirow_align="naive")
    if note := table.attrs.get("note"):
        footer = rf"\multicolumn{{{len(layout)}}}{{p{{0.9\linewidth}}}}{{\footnotesize {_escaped(note)}}} \\"
        latex = latex.replace("\\bottomrule\n", f"\\bottomrule\n{footer}\n")
    return latex


def export(tables: Mapping[str, pd.DataFrame], folder: PathLike) -> None:
    """Write each table into the folder, as NAME.csv and NAME.tex, and with numbers as NAME_numbers.csv.

    The last two mark its best cells. Its note on tuning, if it has one, goes into NAME.tex and NAME_note.txt.
    """
    contents = {}
    for name, table in tables.items():
        flat = table.set_axis([": ".join(c) if isinstance(c, tuple) else c for c in table.columns], axis=1)
        contents[f"{name}.csv"] = csv_bytes(flat.reset_index(names=["setting", "method"][-table.index.nlevels :]))
        contents[f"{name}_numbers.csv"] = csv_bytes(as_numbers(table))
        contents[f"{name}.tex"] = to_latex(table).encode()
        if "note" in table.attrs:  # An empty one too, or an earlier export's would stand.
            note = table.attrs["note"] or "Each row was tuned for its column."
            contents[f"{name}_note.txt"] = f"{note}\n".encode()
    write_outputs({Path(folder, name): content for name, content in contents.items()})

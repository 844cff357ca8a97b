"""Runs and their comparisons as plain numbers, for pandas and seaborn."""

from collections.abc import Sequence

import pandas as pd

from esa.checks import unknown
from esa.methods import method_name
from esa.report.compare import judge, paired
from esa.report.measures import runs_by_setting
from esa.runs.record import Run


def to_frame(runs: Sequence[Run]) -> pd.DataFrame:
    """A row per run: its experiment's fields, its measures, and every setting that it trained with."""
    return pd.DataFrame(map(_row, runs))


def _row(run: Run) -> dict[str, object]:
    fields = {name: value for name, value in run.request.items() if name != "options"}
    measured = {
        "accuracy": run.accuracy,
        "average_accuracy": run.average_accuracy,
        "mean_recall": run.mean_recall,
        "next_month": run.next_month(),
        "forgetting": run.forgetting,
        **run.accuracy_by_frequency,
        "processor_seconds": run.processor_seconds,
        "kept_bytes": run.kept_bytes,
    }
    row = fields | measured
    # A method may call a setting by a name that is taken, such as order.
    settings = {name: value for name, value in run.identity.get("settings", {}).items() if name != "memory"}
    return row | {f"option_{name}" if name in row else name: value for name, value in settings.items()}


def compare(runs: Sequence[Run], first: str, second: str, margin: float = 0.0) -> pd.DataFrame:
    """The last accuracy of method `first` less that of `second`, seed by seed, with a row per setting.

    `low` and `high` bound the 95% interval. `attrs["verdict"]` judges the claim that `first` is better in every
    setting, or falls short by less than `margin`, as the book judges the poster's claims.
    """
    first, second = method_name(str(first)), method_name(str(second))
    ran = {run.experiment.method for run in runs}
    for method in {first, second} - ran:
        raise unknown("method among these runs:", method, ran)
    both = [run for run in runs if run.experiment.method in (first, second)]

    def of(method: str, group: list[Run]) -> list[Run]:
        return [run for run in group if run.experiment.method == method]

    differences = {
        title: paired(of(first, each), of(second, each)) for title, each in runs_by_setting(both).items()
    }
    rows = {setting: (each.mean, each.low, each.high) for setting, each in differences.items()}
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["difference", "low", "high"])
    table.attrs["verdict"] = judge(differences.values(), margin)
    return table.rename_axis("setting")

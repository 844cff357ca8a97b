"""Runs as one tidy table, which every other table and figure starts from."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from esa.report.names import is_offline, method_titles, role_of, setting_titles
from esa.runs.experiment import Options
from esa.runs.record import Run

Runs = Sequence[Run] | Mapping[str, Sequence[Run]]
"""Runs, whose rows in a table are their methods; or runs by the name of their row."""


def measures(runs: Runs) -> pd.DataFrame:
    """A row per run. I is filled where Joint ran on the same split with the same recipe.

    Seconds are filled for runs on a processor alone, since a GPU's work is not in them.
    """
    if isinstance(runs, Mapping):
        named = [(name, run) for name, group in runs.items() for run in group]
    else:
        named = list(zip(method_titles([run.experiment.method for run in runs]), runs, strict=True))
    settings = setting_titles([run.experiment for _, run in named])
    joint = _references([run for _, run in named])
    table = pd.DataFrame(
        {
            "setting": setting,
            "method": name,
            "incremental": not is_offline(run.experiment.method),
            "role": role_of(run.experiment.method),
            "seed": run.experiment.seed,
            "A": run.accuracy,
            "I": joint.get(_split_and_network(run), float("nan")) - run.accuracy,
            "average": run.average_accuracy if len(run.correct) > 1 else float("nan"),
            "forgetting": run.forgetting,
            **run.accuracy_by_frequency,
            "seconds": run.processor_seconds if run.made_with.get("device", "cpu") == "cpu" else float("nan"),
            "megabytes": run.kept_bytes / 1e6,
            "images": sum(run.train_counts),
            "overall_imbalance": max(run.train_counts) / min(run.train_counts),
            "run": run,
        }
        for setting, (name, run) in zip(settings, named, strict=True)
    )
    _check(table)
    table["seconds"] = table["seconds"].where(_timed_alike(table))
    return table.iloc[table["setting"].factorize()[0].argsort(kind="stable")]


def _references(runs: Sequence[Run]) -> dict[tuple[object, ...], float]:
    """The accuracy of Joint on each split. Of several, the one without options counts, and otherwise none."""
    found: dict[tuple[object, ...], dict[object, float]] = defaultdict(dict)
    for run in runs:
        if role_of(run.experiment.method) == "reference":
            found[_split_and_network(run)][run.experiment.options] = run.accuracy
    return {
        split: next(iter(joints.values())) if len(joints) == 1 else joints.get(Options(), float("nan"))
        for split, joints in found.items()
    }


def incremental(runs: Runs) -> pd.DataFrame:
    """The measures of the runs that are in the contest."""
    return (table := measures(runs))[table["incremental"]]


def other_accuracy(run: Run, scores: str) -> float:
    """The last accuracy under one of the learner's other scores."""
    return float(100 * sum(run.diagnostics["other_correct"][scores]) / run.test_size)


def runs_by_setting(runs: Sequence[Run]) -> dict[str, list[Run]]:
    return {str(title): list(rows["run"]) for title, rows in measures(runs).groupby("setting", sort=False)}


def _timed_alike(table: pd.DataFrame) -> pd.Series:
    """Processors differ in speed, so a row's time is that of its runs on the usual one, if it has any."""
    processors = table["run"].map(lambda run: run.made_with.get("processor", ""))
    rows = [table["setting"], table["method"]]
    timed = table["seconds"].notna()
    usual = timed & processors.isin(processors.where(timed).groupby(rows).unique().explode().mode()[:1])
    return usual | ~usual.groupby(rows).transform("any")


def _split_and_network(run: Run) -> tuple[object, ...]:
    return run.identity["data"], run.split_fingerprint, run.experiment.seed, run.experiment.recipe


def _check(table: pd.DataFrame) -> None:
    """Refuse to average or compare runs that do not belong together."""
    if (twice := table.duplicated(["setting", "method", "seed"])).any():
        first = table[twice].iloc[0]
        raise ValueError(
            f"There are two runs of {first['method']} on {first['setting']} with seed {first['seed']}. "
            "To compare options, pass a dict from each row's name to its runs."
        )
    for setting, rows in table.groupby("setting"):
        data = {(run.identity["data"], str(run.identity["split"])) for run in rows["run"]}
        splits = {(run.experiment.seed, run.split_fingerprint) for run in rows["run"]}
        if len(data) > 1 or len(splits) > rows["seed"].nunique():
            raise ValueError(
                f"The runs on {setting} come from different data or splits, so they cannot share a column. "
                "Train them all on one copy with recompute."
            )
    for run in table["run"]:
        if run.diagnostics.get("diverged"):
            warnings.warn(f"{run.experiment} diverged, and counts with the accuracy it got.", stacklevel=3)

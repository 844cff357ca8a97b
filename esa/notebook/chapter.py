"""A notebook of experiments: its settings, and the runs that it asks for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

import pandas as pd

from esa.checks import Count, check_run_count, checked, unknown
from esa.methods import find_method, method_name
from esa.notebook.page import Page
from esa.plumbing.progress import terminal
from esa.report import findings, tables
from esa.report.measures import Runs, measures
from esa.report.names import method_titles
from esa.runs import store
from esa.runs.experiment import Experiment
from esa.runs.identity import digest, identify
from esa.runs.record import Run
from esa.runs.sweep import SweepError, sweep
from esa.runs.tuning import choices_for, with_choices
from esa.runs.variants import Variants, ablate

_AXES = ("dataset", "tasks", "overlap", "imbalance", "order", "memory", "protocol")
DEEP_MINUTES_PER_EPOCH = 1.2  # Over all tasks, on CIFAR, for one core with bfloat16.


def _tuning_note(runs: Runs) -> str:
    """Which rows were not tuned for their column."""
    cells = {replace(run.experiment, seed=1): None for run in measures(runs)["run"]}
    return findings.untuned({cell: choices_for(cell)[1] for cell in cells})


class Chapter(Page):
    """Checks every parameter in `namespace`, a notebook's `globals()`, before anything trains."""

    def __init__(self, namespace: Mapping[str, Any], notebook: str = "", **fixed: Any) -> None:
        super().__init__(namespace, notebook, **fixed)
        values = self.values
        methods = values.get("methods", [Experiment.method])
        self.methods: list[str] = list(dict.fromkeys(method_name(str(name)) for name in methods))
        seeds = values.get("seeds", [values.get("seed", 1)])
        self.seeds: list[int] = list(dict.fromkeys(checked("seeds", seed, Count) for seed in seeds))
        self._runs: dict[str, Run] = {}

        known = {name for method in self.methods for name in find_method(method).Settings.model_fields}
        for name in values["options"]:
            if name not in known:
                raise unknown("option", name, known - {"memory"})
        axes = {name: values[name] for name in _AXES if values.get(name, ["default"]) != ["default"]}
        check_run_count(prod(map(len, [*axes.values(), self.methods, self.seeds])))
        shared = {name: values[name] for name in ("recipe", "evaluate_on", "split") if name in values}
        combinations = (dict(zip(axes, each, strict=True)) | shared for each in product(*axes.values()))
        settings = (self._with_options(Experiment(**each), Experiment.method) for each in combinations)
        self.settings = list(dict.fromkeys(settings))
        """One experiment per column of a table, still to be given a method and a seed."""
        self.experiments()

    def _with_options(self, setting: Experiment, method: str) -> Experiment:
        """An option such as alpha goes only to the methods that have it."""
        own = find_method(method).Settings.model_fields
        return replace(
            setting, method=method, options={n: v for n, v in self.values["options"].items() if n in own}
        )

    def only_setting(self, but: str = "") -> Experiment:
        """For a notebook that shows one setting at a time, but for one parameter."""
        if several := [name for name in _AXES if name != but and len(self.values.get(name, [])) > 1]:
            raise ValueError(f"This notebook takes one value of {several[0]}, not {self.values[several[0]]}.")
        return self.settings[0]

    def experiments(
        self, settings: Sequence[Experiment] | None = None, methods: Sequence[str] | None = None
    ) -> list[Experiment]:
        """Every setting with every method and seed."""
        wanted = product(settings or self.settings, dict.fromkeys(methods or self.methods), self.seeds)
        return [replace(self._with_options(setting, method), seed=seed) for setting, method, seed in wanted]

    def sweep(self, experiments: Sequence[Experiment]) -> list[Run]:
        """`esa.sweep` with the notebook's `recompute`, `workers` and `scheduler`, and with tuned settings.

        No run is trained twice.
        """
        how = {name: self.values[name] for name in ("recompute", "workers", "scheduler") if name in self.values}
        tuned = dict(zip(experiments, with_choices(experiments), strict=True))
        keys = {experiment: digest(identify(experiment)) for experiment in tuned.values()}
        new = [experiment for experiment, key in keys.items() if key not in self._runs]
        if os.environ.get("ESA_STORED_ONLY") and not how.get("recompute"):
            store.stored(new)
        self._state_the_time([each for each in new if each.recipe == "deep"])
        try:
            self._runs |= {keys[experiment]: run for experiment, run in zip(new, sweep(new, **how), strict=True)}
        except SweepError as error:
            raise error.with_traceback(None) from None
        return [replace(self._runs[keys[tuned[each]]], request=each.as_dict()) for each in experiments]

    def _state_the_time(self, deep: Sequence[Experiment]) -> None:
        missing = [each for each in deep if self.values.get("recompute") or store.find(identify(each)) is None]
        if epochs := sum(getattr(each.settings, "epochs", 0) for each in missing):
            self.say(
                f"Deep runs to train: {len(missing)}. For 20,000 small images, that is about "
                f"{epochs * DEEP_MINUTES_PER_EPOCH / 60:.1f} core-hours with bfloat16, and twice that without."
            )

    def rows(self, *others: str, settings: Sequence[Experiment] | None = None) -> dict[str, list[Run]]:
        """The runs of `others` and of the notebook's methods, by the title of their row."""
        methods = list(dict.fromkeys([*others, *self.methods]))
        wanted = self.experiments(settings, methods)
        runs = dict(zip(wanted, self.sweep(wanted), strict=True))
        return {
            title: [runs[each] for each in self.experiments(settings, [method])]
            for title, method in zip(method_titles(methods), methods, strict=True)
        }

    def ablate(self, variants: Variants, settings: Sequence[Experiment] | None = None) -> dict[str, list[Run]]:
        """The runs of ESA with each variant's options. Each chooses its own batches and rate on validation."""
        return ablate(variants, settings or self.settings, self.seeds, self.sweep)

    def show(
        self, table: pd.DataFrame, name: str | None = None, otherwise: str = "", *, tuning_of: Runs | None = None
    ) -> None:
        """With `tuning_of`, a note on how those runs were tuned follows the table, and is exported with it."""
        if tuning_of:
            table.attrs["note"] = _tuning_note(tuning_of)
        super().show(table, name, otherwise)
        self._say_note(table.attrs.get("note", ""))

    def note_tuning(self, runs: Runs) -> None:
        """That note by itself."""
        self._say_note(_tuning_note(runs))

    def _say_note(self, note: str) -> None:
        self.conclude(findings.as_text(note))
        print(note, file=terminal(), end="\n" if note else "")

    def tally(self) -> None:
        """Say how many runs were trained and loaded, and how far recomputed ones are from the book's."""
        runs = list(self._runs.values())
        trained = sum(run.trained for run in runs)
        self.say(f"Trained {trained} {'run' if trained == 1 else 'runs'} and loaded {len(runs) - trained}.")
        if len(distances := tables.distance_from_shipped(runs)):
            self.show(distances)

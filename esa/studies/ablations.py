"""Variants of ESA that take out, or replace, one of its parts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from esa.data.catalog import BUILT_IN
from esa.data.sources import load_dataset
from esa.runs.experiment import Experiment
from esa.runs.record import Run
from esa.runs.search import Sweep, tune_learning_rates
from esa.runs.train import split_for
from esa.studies.readings import PLAIN

Named = list[tuple[str, Experiment]]
VARIANTS: dict[str, dict[str, Any]] = {
    "ESA": {},
    "Plain reading": PLAIN,
    "No rescaling": {"power": 0.0},
    "No w": {"balance": "none"},
    "No rescaling, no w": {"power": 0.0, "balance": "none"},
    "One head": {"head": "single"},
    "One head, no w": {"head": "single", "balance": "none"},
    "Re-initialised head": {"head": "reinitialised"},
    "Concatenated heads": {"head": "concatenated"},
    "Constant weight": {"balance": "constant"},
    "Balanced sampling": {"balance": "sampling"},
    "Logit adjustment": {"balance": "logit-adjustment"},
}


def ablate(
    names: Sequence[str], settings: Sequence[Experiment], seeds: Sequence[int], sweep: Sweep
) -> dict[str, list[Run]]:
    """The runs of each named variant in each setting."""
    variants = [
        (name, replace(setting, method="esa", options={**setting.options, **VARIANTS[name]}))
        for name in names
        for setting in settings
    ]
    return runs_by_name(at_own_rates(variants, sweep, but=["ESA"]), seeds, sweep)


def at_own_rates(variants: Named, sweep: Sweep, but: Sequence[str] = ()) -> Named:
    """Each variant with its own batches and learning rate from validation, unless its options give a rate.

    The rate that it inherits suits another method, and could handicap it. `but` names those that are tuned already.
    """
    untuned = [variant for name, variant in variants if name not in but and "lr" not in variant.options]
    rates = {search.experiment: search.chosen for search in tune_learning_rates(untuned, sweep)}
    return [(name, each.with_options(**rates.get(each, {}))) for name, each in variants]


def runs_by_name(variants: Named, seeds: Sequence[int], sweep: Sweep) -> dict[str, list[Run]]:
    wanted = [(name, replace(variant, seed=seed)) for name, variant in variants for seed in seeds]
    runs: dict[str, list[Run]] = {name: [] for name, _ in variants}
    for (name, _), run in zip(wanted, sweep([experiment for _, experiment in wanted]), strict=True):
        runs[name].append(run)
    return runs


def can_split(setting: Experiment) -> bool:
    """Whether a user's dataset has the images for a setting. Stored runs of a built-in one need no data."""
    if setting.dataset not in BUILT_IN:
        data = load_dataset(setting.dataset)
        try:
            split_for(setting, data)
        except ValueError:
            return False
    return True

"""Variants of ESA that take out, or replace, one of its parts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from esa.runs.experiment import Experiment
from esa.runs.readings import PLAIN
from esa.runs.record import Run
from esa.runs.search import Sweep, tune_learning_rates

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
    """The runs of each named variant in each setting.

    ESA's learning rate suits its averaged experts and could handicap a variant, so each variant gets its own
    from validation, unless the setting's options give one.
    """
    variants = [
        (name, replace(setting, method="esa", options={**setting.options, **VARIANTS[name]}))
        for name in names
        for setting in settings
    ]
    untuned = [variant for name, variant in variants if VARIANTS[name] and "lr" not in variant.options]
    rates = {search.experiment: search.chosen for search in tune_learning_rates(untuned, sweep)}
    wanted = [
        (name, replace(variant, seed=seed, options={**variant.options, **rates.get(variant, {})}))
        for name, variant in variants
        for seed in seeds
    ]
    runs: dict[str, list[Run]] = {name: [] for name in names}
    for (name, _), run in zip(wanted, sweep([experiment for _, experiment in wanted]), strict=True):
        runs[name].append(run)
    return runs

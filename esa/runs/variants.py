"""Variants of a method, for an ablation. Each is tuned a little, so that none is handicapped by another's rate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from esa.runs.experiment import Experiment
from esa.runs.record import Run
from esa.runs.search import Sweep, tune_learning_rates

Variants = Mapping[str, Mapping[str, Any]]
"""The options of each row."""
Named = list[tuple[str, Experiment]]


def ablate(
    variants: Variants, settings: Sequence[Experiment], seeds: Sequence[int], sweep: Sweep
) -> dict[str, list[Run]]:
    """The runs of each variant of the settings' method. One without options is that method, as it was tuned."""
    named = [(name, each.with_options(**options)) for name, options in variants.items() for each in settings]
    whole = [name for name, options in variants.items() if not options]
    return runs_by_name(at_own_rates(named, sweep, but=whole), seeds, sweep)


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

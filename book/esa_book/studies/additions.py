"""The steps from ESA to ESA+, and replay with as many bytes as streaming LDA keeps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from esa.runs.experiment import Experiment
from esa.runs.record import Run
from esa.runs.search import Sweep, tune_learning_rates
from esa.runs.variants import Named, at_own_rates

PRETRAINED = ("joint", "er_balanced", "esa", "esa_plus", "slda")
# Each kept step includes those before it. Each of the others changes ESA+ in one way.
KEPT: dict[str, tuple[str, dict[str, Any]]] = {
    "ESA": ("esa", {}),
    "Logit adjustment for w": ("esa", {"balance": "logit-adjustment"}),
    "+ distillation": ("esa_plus", {"herding": False}),
    "+ herding: ESA+": ("esa_plus", {}),
}
DROPPED: dict[str, tuple[str, dict[str, Any]]] = {
    "ESA+, no distillation": ("esa_plus", {"distillation": 0.0}),
    "ESA+, from class means": ("esa_plus", {"from_means": True}),
    "ESA+, balanced refit": ("esa_plus", {"refit": 100}),
}


def steps(setting: Experiment, sweep: Sweep, **head: str) -> Named:
    """Every step as an experiment, with its own batches and learning rate."""
    variants = [
        (name, replace(setting, method=method, options={**setting.options, **options, **head}))
        for name, (method, options) in (KEPT | DROPPED).items()
    ]
    return at_own_rates(variants, sweep, but=[] if head else [name for name in KEPT if not KEPT[name][1]])


def replay_with_bytes_of(runs: Sequence[Run], sweep: Sweep) -> list[Run]:
    """For each run of streaming LDA, replay on the same split with images that fill those bytes.

    Its network comes on top. Its batches and rate are chosen again for that memory, in the dataset's usual setting.
    """
    wanted = [
        replace(run.experiment, method="er_balanced", memory=run.diagnostics["bytes_in_images"], options={})
        for run in runs
    ]
    usual = {each: replace(each, seed=1, overlap="default") for each in wanted}
    searches = tune_learning_rates(list(dict.fromkeys(usual.values())), sweep)
    rates = {search.experiment: search.chosen for search in searches}
    trained = sweep([replace(each, options=rates[usual[each]]) for each in wanted])
    # Filed under the usual K, so that tables put these runs in the same column.
    return [
        replace(replay, request=replay.request | {"memory": run.experiment.memory})
        for replay, run in zip(trained, runs, strict=True)
    ]

"""Tandem with the `deep` recipe: its search, its sizes, and what it is measured against."""

from dataclasses import replace
from itertools import product
from typing import Any

from esa.data.catalog import entry
from esa.engine.ladders import THREES
from esa.methods import find_method
from esa.runs.experiment import Experiment
from esa.runs.record import Run
from esa.runs.search import BATCHES, Knob, Search, Sweep, around, knobs_of, tune
from esa.runs.store import stored
from esa_book.studies.deep import COLUMNS, SEEDS

# By the megabytes that they fit in on CIFAR-100.
FILTERS = {25: 70, 50: 152, 128: 284}
# The largest size has no replay of its own, since it would hold the whole split.
EXEMPLARS = {"esa_plus": {25: 6300, 50: 14400}, "tandem": {25: 4450, 50: 12550}}
REPLAY_SIZES = tuple(EXEMPLARS["tandem"])
REPLAY_TITLES = {"esa_plus": "ESA+", "tandem": "Tandem without its head"}
WITHOUT_HEAD = {"filters": 2, "share": 1.0}
SMOOTHING = around("label_smoothing", (0.0, 0.1), 0.0)


def _lengths(experiment: Experiment) -> Knob:
    """From half of the recipe's epochs, which the earlier trials take, to twice as many."""
    usual = dict(experiment.untuned_settings)["epochs"]
    ladder = usual // 2, usual, 2 * usual
    return Knob("epochs", ladder, ladder, ladder[0])


def search_of(dataset: str) -> Search:
    """The trials take the smallest head, which has a quarter of the features and is far quicker."""
    experiment = Experiment(dataset, "tandem", recipe="deep", options={"filters": min(FILTERS.values())})
    share = around("share", [tenths / 10 for tenths in range(1, 10)], 0.5)
    rate = knobs_of(experiment)[0]
    knobs = [around("distillation", THREES, 1.0), SMOOTHING, rate, BATCHES, share, _lengths(experiment)]
    return Search(experiment, knobs)


def aided_joint_search(dataset: str) -> Search:
    """Joint with what helps Tandem's networks: logit adjustment, mixed images and a longer schedule."""
    experiment = Experiment(dataset, "joint", recipe="deep")
    adjustment = around("adjustment", (0.0, 0.5, 1.0, 1.5, 2.0), 1.0)
    return Search(experiment, [SMOOTHING, adjustment, _lengths(experiment), around("cutmix", (0.0, 0.5), 0.5)])


def replay_search(method: str, megabytes: int) -> Search:
    """A method with exemplars up to that size. With more of them it needs less distillation, and more epochs."""
    options = WITHOUT_HEAD if method == "tandem" else {}
    experiment = replace(COLUMNS[0], method=method, memory=EXEMPLARS[method][megabytes], options=options)
    return Search(experiment, [around("distillation", THREES, 1.0), _lengths(experiment)])


def stored_searches() -> dict[str, Search]:
    """The finished searches, by title."""
    named = {}
    for dataset in ("cifar100", "cifar10"):
        named[f"Tandem on {entry(dataset).title}"] = search_of(dataset)
        named[f"Joint with the aids on {entry(dataset).title}"] = aided_joint_search(dataset)
    for megabytes, (method, title) in product(REPLAY_SIZES, REPLAY_TITLES.items()):
        named[f"{title} in {megabytes} MB"] = replay_search(method, megabytes)
    tune(list(named.values()), stored)
    return named


def _seeds(experiment: Experiment, sweep: Sweep, **options: Any) -> list[Run]:
    return sweep([replace(experiment.with_options(**options), seed=seed) for seed in SEEDS])


def at_size(megabytes: int, column: Experiment, sweep: Sweep) -> list[Run]:
    return _seeds(replace(column, method="tandem"), sweep, filters=FILTERS[megabytes])


def without_mixing(sweep: Sweep) -> list[Run]:
    return _seeds(replace(COLUMNS[0], method="tandem"), sweep, filters=min(FILTERS.values()), mixing=0.0)


def aided_joint(column: Experiment, sweep: Sweep) -> list[Run]:
    (search,) = tune([aided_joint_search(column.dataset)], sweep)
    return _seeds(replace(column, method="joint"), sweep, **search.chosen)


def best_replay(megabytes: int, sweep: Sweep) -> list[Run]:
    """Of ESA+ and Tandem without its head, the one that makes more of that size on validation."""
    searches = tune([replay_search(method, megabytes) for method in EXEMPLARS], sweep)
    best = max(searches, key=lambda search: search.best.accuracy)
    return _seeds(best.experiment, sweep, **best.chosen)


def contenders(sweep: Sweep) -> dict[str, list[Run]]:
    """By title, the runs whose accuracy is set against their cost, on the first column's splits."""
    column = COLUMNS[0]
    plain = [replace(column, method=name) for name in ("esa", "bic", "der", "joint")]
    plain.append(replace(column, method="slda_wide", recipe="cpu"))
    return {
        **{find_method(each.method).title: _seeds(each, sweep) for each in plain},
        "Joint, with the aids": aided_joint(column, sweep),
        "Tandem": [run for megabytes in FILTERS for run in at_size(megabytes, column, sweep)],
        "Best replay": [run for megabytes in REPLAY_SIZES for run in best_replay(megabytes, sweep)],
    }

"""The contest with the `deep` recipe: who takes part, how they are tuned, and the checks on it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from esa.runs import store
from esa.runs.experiment import Experiment
from esa.runs.recipes import CLIPPED_WHEN_DEEP
from esa.runs.record import Run
from esa.runs.search import Knob, Search, knobs_of, on_validation, shortening, tune
from esa.studies.ablations import ablate
from esa.studies.contest import POSTER_BASELINES

SEEDS = (1, 2, 3)
COLUMNS = (
    Experiment("cifar100", recipe="deep"),
    Experiment("cifar10", recipe="deep"),
    Experiment("cifar100", recipe="deep", overlap=0.5),
)
OVERLAPS = COLUMNS[0], COLUMNS[2]
IN_TABLES = (*OVERLAPS, COLUMNS[1])  # The order in which a table shows them.
METHODS = ("joint", "esa", "er_balanced", *POSTER_BASELINES)
IN_THE_FIRST_COLUMN = ("wa", "lws", "der")
# Those that take the recipe's search, in the first column and in the second. Tandem has a search of its own.
SEARCHED, SEARCHED_ON_CIFAR10 = (*METHODS, "esa_plus", *IN_THE_FIRST_COLUMN), (*METHODS, "esa_plus")
# Those whose test runs Tables 1 and 3 and the verdict can lead with.
TESTED = dict.fromkeys(COLUMNS, (*METHODS, "esa_plus", "tandem"))
ABLATIONS = ("One head", "No w")
# ESA's readings were chosen on a fixed stem. These could matter more once the features move.
READINGS = {"old_experts": ("trained", "frozen"), "power": (1.0, 0.0, -1.0), "voters": ("since", "held")}
# Smoothed labels favour the rare classes already, so logit adjustment can go too far.
SMOOTHING = {"label_smoothing": (0.1, 0.0)}
CLIPPING = {"nonnegative": (True, False)}
ALSO_SEARCHED: dict[str, Mapping[str, tuple[Any, ...]]] = {
    "esa": READINGS,
    "esa_plus": SMOOTHING,
    **dict.fromkeys(CLIPPED_WHEN_DEEP, CLIPPING),
}
CHECKED_AT_FULL_LENGTH = ("joint", "esa", "icarl")

# The baseline of github.com/zhangyongshun/BagofTricks-LT. Each milestone stands twice, for a factor of a hundred.
_BAG_OF_TRICKS = {"epochs": 200, "weight_decay": 2e-4, "cutmix": 0, "warm_up": 5}
_BAG_OF_TRICKS_STEPS = {"schedule": "steps", "milestones": (160, 160, 180, 180)}
CIFAR_LT = Experiment(
    "cifar100", "joint", recipe="resnet", protocol="cifar-lt", options=_BAG_OF_TRICKS | _BAG_OF_TRICKS_STEPS
)
CIFAR_LT_PUBLISHED = 38.3
# Joint's schedules, in steps of two, around the one with which each network first reaches the mark on validation.
MARK = 55
TO_THE_MARK = [
    on_validation(Experiment("cifar100", "joint", recipe=recipe), mirror_scores=True, epochs=epochs)
    for recipe, schedules in {"deep": (3, 6), "resnet": (30, 60)}.items()
    for epochs in schedules
]

stored = store.require  # The sweep of a page that shows deep runs unasked, and so must never train them.


def stored_runs(methods: Sequence[str], columns: Sequence[Experiment] = COLUMNS[:1]) -> list[Run]:
    wanted = product(columns, methods, SEEDS)
    return stored([replace(column, method=method, seed=seed) for column, method, seed in wanted])


def stored_like(settings: Sequence[Experiment], methods: Sequence[str]) -> list[Run]:
    """The deep runs of those settings and methods that the book has, whatever recipe the settings name."""
    columns = [replace(each, recipe="deep") for each in settings]
    runs = []
    for method in methods:
        runs += stored_runs([method], [column for column in columns if method in TESTED.get(column, ())])
    return runs


def stored_ablations() -> dict[str, list[Run]]:
    return ablate(["ESA", *ABLATIONS], COLUMNS[:1], SEEDS, stored)


def search_of(dataset: str, method: str) -> Search:
    """The recipe's small search, in the dataset's usual setting, with what matters to this recipe alone."""
    experiment = Experiment(dataset, method, recipe="deep")
    more = [Knob(name, values, values, values[0]) for name, values in ALSO_SEARCHED.get(method, {}).items()]
    return Search(experiment, knobs_of(experiment, more))


def stored_searches() -> dict[tuple[str, str], Search]:
    """The finished searches, by dataset and method."""
    names = [*product(["cifar100"], SEARCHED), *product(["cifar10"], SEARCHED_ON_CIFAR10)]
    return dict(zip(names, tune([search_of(*each) for each in names], stored), strict=True))


def at_full_length(search: Search) -> dict[Experiment, Experiment]:
    """For each learning rate that a finished search began with, its shortened trial and the same in full."""
    others = {knob.name: knob.start for knob in search.knobs}
    short = shortening(search.experiment)
    trials = [on_validation(search.experiment, **short | others | {"lr": rate}) for rate in search.knobs[0].first]
    in_full = {name: getattr(search.experiment.untuned_settings, name) for name in short}
    return {each: each.with_options(**in_full) for each in trials}

"""The contest with the `deep` recipe: who takes part, how they are tuned, and the checks on it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from esa.runs.experiment import Experiment
from esa.runs.record import Run
from esa.runs.search import Knob, Search, Sweep, knobs_of, on_validation, shortening, tune
from esa.runs.store import stored
from esa.runs.variants import Variants, ablate, runs_by_name
from esa_book.studies.contest import POSTER_BASELINES
from esa_book.studies.contest import SEEDS as ABLATION_SEEDS
from esa_book.studies.widening import STRONG, Onwards, Widening, offered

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
WIDENED = (*SEARCHED, "icarl_published")
ABLATIONS: Variants = {"ESA": {}, "One head": {"head": "single"}, "No w": {"balance": "none"}}
WIDENED_ABLATIONS: Variants = {
    "One head": {"head": "single"},
    "No w": {"balance": "none"},
    "Re-initialised head": {"head": "reinitialised"},
    "Concatenated heads": {"head": "concatenated"},
    "No rescaling": {"power": 0.0},
    "Constant weight": {"balance": "constant"},
}
BY_HEART = ("esa", "icarl", "bic")
# ESA's readings were chosen on a fixed stem. These could matter more once the features move.
READINGS = {"old_experts": ("trained", "frozen"), "power": (1.0, 0.0, -1.0), "voters": ("since", "held")}
# Smoothed labels favour the rare classes already, so logit adjustment can go too far.
SMOOTHING = {"label_smoothing": (0.1, 0.0)}
ALSO_SEARCHED: dict[str, Mapping[str, tuple[Any, ...]]] = {
    "esa": READINGS,
    "esa_plus": SMOOTHING,
    "icarl_published": SMOOTHING,
    "wa": {"nonnegative": (True, False)},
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
    return ablate(ABLATIONS, COLUMNS[:1], SEEDS, stored)


def search_of(dataset: str, method: str) -> Search:
    """The recipe's small search, in the dataset's usual setting, with what matters to this recipe alone."""
    experiment = Experiment(dataset, method, recipe="deep")
    more = [Knob(name, values, values, values[0]) for name, values in ALSO_SEARCHED.get(method, {}).items()]
    # What the second pass may choose is held still, so that its winners leave these trials as they are.
    return Search(experiment.with_options(**offered(experiment)), knobs_of(experiment, more))


def widened(dataset: str, methods: Sequence[str], sweep: Sweep) -> Sequence[Search]:
    """Both passes of each method's search. Returns the second."""
    first = tune([search_of(dataset, method) for method in methods], sweep)
    return tune([Widening.after(search) for search in first], sweep)


def columns_of(dataset: str, method: str) -> list[Experiment]:
    columns = COLUMNS[:1] if method in IN_THE_FIRST_COLUMN else COLUMNS
    return [replace(column, method=method) for column in columns if column.dataset == dataset]


def tested(search: Search) -> list[Experiment]:
    """The test runs of a search's winner, in each of its dataset's columns."""
    columns = columns_of(search.experiment.dataset, search.experiment.method)
    return [replace(column, seed=seed, options=search.chosen) for column in columns for seed in SEEDS]


def widened_ablations(dataset: str, sweep: Sweep) -> dict[str, list[Run]]:
    """ESA as the second pass left it, and each variant at a rate of its own, on six seeds."""
    (of_esa,) = widened(dataset, ["esa"], sweep)
    variants = {name: Onwards(of_esa.winner.with_options(**own), ()) for name, own in WIDENED_ABLATIONS.items()}
    tune(list(variants.values()), sweep)
    named = [(name, tested(search)[0]) for name, search in {"ESA": of_esa, **variants}.items()]
    return runs_by_name(named, ABLATION_SEEDS, sweep)


def with_and_without_augmentation(sweep: Sweep) -> dict[str, list[Run]]:
    """On CIFAR-10, where the exemplars are fewest. ESA's runs also give the best test epoch."""
    named = []
    for search in widened("cifar10", BY_HEART, sweep):
        winner = tested(search)[0]
        winner = winner.with_options(score_each_task=False, score_each_epoch=winner.method == "esa")
        plain = {name: offered(winner)[name] for name in STRONG}
        strong = {} if winner.options["autoaugment"] else STRONG
        named += [(f"{winner.method}, plain", winner.with_options(**plain))]
        named += [(f"{winner.method}, strong", winner.with_options(**strong))]
    return runs_by_name(named, SEEDS, sweep)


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

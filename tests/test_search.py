"""The search for settings, on a made-up landscape and on the stored trials."""

import math
from types import SimpleNamespace

import pytest

import esa
from esa.methods import METHODS
from esa.runs import store
from esa.runs.identity import identify
from esa.runs.recipes import tuned
from esa.runs.search import Search, knobs_for, tune
from tests.toys import toy_experiment


def search_for(dataset, method, sweep):
    return tune([Search(esa.Experiment(dataset, method), knobs_for(method, dataset))], sweep)[0]


@pytest.mark.parametrize(("lr", "penalty", "trials"), [(0.1, 1, 6), (1, 1, 18), (0.01, 100, 9)])
def test_the_search_goes_on_while_the_best_is_on_an_edge(lr, penalty, trials):
    def landscape(trial):
        assert trial.seed not in range(1, 7) and trial.evaluate_on == "validation"
        distance = abs(math.log(trial.options["lr"] / lr)) + abs(math.log(trial.options["penalty"] / penalty))
        return SimpleNamespace(accuracy=-distance)

    search = search_for("mnist", "ewc", lambda batch: [landscape(trial) for trial in batch])
    assert (search.chosen, len(search.trials)) == ({"lr": lr, "penalty": penalty}, trials)


def test_a_high_rate_that_wins_on_one_seed_only_is_not_chosen():
    def landscape(trial):
        lr = trial.options["lr"]
        collapsed = lr > 1 or (lr == 1 and trial.seed == 8)
        return SimpleNamespace(accuracy=50 if collapsed else 80 + lr)

    assert search_for("mnist", "bic", lambda batch: [landscape(trial) for trial in batch]).chosen["lr"] == 0.3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dataset", ["mnist", "cifar10", "cifar100"])
def test_the_tuned_settings_follow_from_the_stored_trials(dataset, method):
    def stored(batch):
        runs = [store.find_shipped(identify(trial)) for trial in batch]
        assert all(runs), "a trial is missing or retired: run make results"
        return runs

    assert search_for(dataset, method, stored).chosen == tuned("cpu", dataset, method)


def test_a_method_without_a_learning_rate_is_searched_too(toy_file):
    (search,) = tune([Search(toy_experiment(toy_file, "slda"), knobs_for("slda", toy_file))], esa.sweep)
    assert len(search.trials) >= 6 and set(search.chosen) == {"shrinkage", "normalised"}

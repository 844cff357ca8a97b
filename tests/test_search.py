"""The search for settings, on a made-up landscape and on the stored trials."""

import math
from types import SimpleNamespace

import pytest

import esa
from esa.runs import store
from esa.runs.identity import identify
from esa.runs.recipes import tuned
from esa.runs.search import Search, knobs_of, tune
from esa_book.studies.contest import DATASETS, SEEDS, TUNED, WITH_A_MEMORY
from tests.toys import toy_experiment


def search_for(dataset, method, sweep):
    return tune([Search(esa.Experiment(dataset, method), knobs_of(esa.Experiment(dataset, method)))], sweep)[0]


def chosen_on(method, accuracy):
    def sweep(trials):
        assert all(trial.seed not in SEEDS and trial.evaluate_on == "validation" for trial in trials)
        return [SimpleNamespace(accuracy=accuracy(seed=trial.seed, **trial.options)) for trial in trials]

    return search_for("mnist", method, sweep).chosen


@pytest.mark.parametrize(("best_lr", "best_penalty"), [(0.1, 1), (3, 1), (0.001, 1000)])
def test_the_search_goes_on_while_the_best_is_on_an_edge(best_lr, best_penalty):
    def accuracy(lr, penalty, **_):
        return -abs(math.log(lr / best_lr)) - abs(math.log(penalty / best_penalty))

    assert chosen_on("ewc", accuracy).items() >= {"lr": best_lr, "penalty": best_penalty}.items()


def test_each_way_of_drawing_batches_is_tried_at_its_own_best_rate():
    def accuracy(batches, lr, **_):
        return 90 - 20 * abs(math.log(lr / 0.003)) if batches == "halves" else 80 - abs(math.log(lr / 0.1))

    assert chosen_on("icarl", accuracy).items() >= {"batches": "halves", "lr": 0.003}.items()


@pytest.mark.parametrize("at_rate_1", [(81, 81, 50), (85, 83, 75)])
def test_a_rate_that_wins_on_one_seed_but_is_unsteady_is_not_chosen(at_rate_1):
    def accuracy(seed, lr, **_):
        return at_rate_1[(0, 7, 8).index(seed)] if lr == 1 else 50 if lr > 1 else 80 + lr

    assert chosen_on("er_balanced", accuracy)["lr"] == 0.3


@pytest.mark.parametrize("method", WITH_A_MEMORY)
def test_a_baseline_may_choose_all_that_esa_may(method):
    own, of_esa = (
        {knob.name: knob.ladder for knob in knobs_of(esa.Experiment("mnist", name))} for name in (method, "esa")
    )
    if method == "gdumb":  # It trains on its memory alone.
        del of_esa["batches"]
    assert own.items() >= of_esa.items()


@pytest.mark.parametrize("method", TUNED)
@pytest.mark.parametrize("dataset", DATASETS)
def test_the_tuned_settings_follow_from_the_stored_trials(dataset, method):
    def stored(batch):
        runs = [store.find_shipped(identify(trial)) for trial in batch]
        assert all(runs), "a trial is missing or retired: run make results"
        return runs

    assert search_for(dataset, method, stored).chosen == tuned("cpu", dataset, method)


def test_a_method_without_a_learning_rate_is_searched_too(toy_file):
    (search,) = tune(
        [Search(toy_experiment(toy_file, "slda"), knobs_of(esa.Experiment(toy_file, "slda")))], esa.sweep
    )
    assert len(search.trials) >= 6 and set(search.chosen) == {"shrinkage", "normalised"}

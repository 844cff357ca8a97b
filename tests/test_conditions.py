"""Scoring between epochs, the fresh head, and the steps towards the poster's likely conditions."""

from dataclasses import replace

import pandas as pd
import pytest
import torch

import esa
from esa.methods import METHODS
from esa.runs import contract
from esa.runs.train import make_run
from esa_book.exhibits import conditions as report
from esa_book.studies import conditions
from esa_book.studies.contest import POSTER_BASELINES
from tests.toys import TRAINED, learner, toy_experiment


@pytest.mark.parametrize("method", TRAINED)
def test_scoring_each_epoch_changes_no_result(toy_file, method):
    plain, watched = (make_run(toy_experiment(toy_file, method, {"score_each_epoch": on})) for on in (False, True))
    assert watched.correct == plain.correct
    assert len(watched.diagnostics["correct_by_epoch"]) >= 2
    assert "correct_by_epoch" not in plain.diagnostics and plain.best_epoch_accuracy == plain.accuracy


@pytest.mark.parametrize("method", ["joint", "gdumb", "er", "esa"])
def test_the_epochs_are_those_of_the_last_task(toy_file, method):
    run = make_run(toy_experiment(toy_file, method, {"score_each_epoch": True, "epochs": 3}))
    _, _, last = run.diagnostics["correct_by_epoch"]
    assert last == sum(run.correct["3"])
    assert replace(run, diagnostics={"correct_by_epoch": [0, run.test_size, last]}).best_epoch_accuracy == 100


@pytest.mark.parametrize("fresh", [False, True])
def test_a_fresh_head_forgets_the_old_one_and_keeps_the_backbone(fresh):
    first, second = contract.toy_stream()[:2]
    method = learner("finetune", fresh_head=fresh)
    method.learn(first)
    head, body = method.net.head.weight.clone(), next(method.net.body.parameters()).clone()
    method.train = lambda: None
    method.learn(second)
    assert torch.equal(method.net.head.weight[: len(head)], head) != fresh
    assert torch.equal(next(method.net.body.parameters()), body)


@pytest.mark.parametrize("method", TRAINED)
def test_every_method_resumes_with_a_fresh_head(method):
    contract.resumes_from_its_state_alone(contract.maker(METHODS[method], fresh_head=True, epochs=1))


@pytest.mark.parametrize("method", POSTER_BASELINES)
def test_an_untuned_baseline_keeps_nothing_from_its_search(method):
    tuned = esa.Experiment("cifar100", method)
    published = "halves" if method in ("derpp", "rm", "clser") else "shuffled"
    assert dict(conditions.untuned(tuned).settings) == dict(tuned.untuned_settings) | {"batches": published}


def test_the_steps_add_up_and_leave_esa_tuned():
    wanted = [esa.Experiment("cifar10", method) for method in ("ewc", "esa")]
    ewc, ours = conditions.climb(wanted, conditions.STEPS, list)["Shuffled split"]
    assert ewc.order == ours.order == "shuffled"
    assert ewc.settings.score_each_epoch and ewc.settings.fresh_head and ewc.settings.lr != wanted[0].settings.lr
    assert set(ours.options) == {"score_each_epoch", "score_each_task"}


def test_the_standings_rank_without_joint_and_pair_by_seed():
    ours = {"Joint": (90, 90), "ESA": (50, 60), "BiC": (53, 61), "RM": (40, 40)}
    posters = {"Joint": 1, "ESA": 30, "BiC": 10, "RM": 20}
    rows = [("toy", report.OURS, name, seed, A) for name, each in ours.items() for seed, A in enumerate(each)]
    rows += [("toy", report.POSTERS, name, 0, A) for name, A in posters.items()]
    table = report.standings(pd.DataFrame(rows, columns=["setting", "condition", "method", "seed", "A"]))
    place, rival, lead, agreement = table.loc["toy", report.OURS]
    assert (place, rival, lead.mean, str(agreement)) == (2, "BiC", -2, "-0.50")
    assert lead.high == pytest.approx(-2 + 12.706, abs=0.01)

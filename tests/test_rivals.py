"""The property that defines each of the rivals from outside the poster."""

from copy import deepcopy

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from esa.engine.network import evaluate
from esa.methods import er_ace, wa
from esa.runs.contract import scores_after, toy_stream
from tests.test_methods import after
from tests.toys import final_scores, learner


@pytest.mark.parametrize(
    ("method", "change"),
    [
        ("wa", {"aligned": "task"}),
        ("er_ace", {"balanced": True}),
        ("lws", {"second_lr": 0}),
        ("der", {"auxiliary": 0}),
        ("der", {"aligned": "refit"}),
        ("ranpac", {"balanced": True}),
        ("ranpac", {"normalised": True}),
    ],
    ids=str,
)
def test_each_setting_changes_the_result(method, change):
    assert not final_scores(method, **change).allclose(final_scores(method), atol=1e-4)


def test_wa_gives_novel_rows_the_old_rows_mean_norm_and_leaves_those_alone():
    student = after("er_balanced", tasks=2)
    rows, old = student.net.head.weight, student.classes_after(1)
    before = rows.detach().clone()
    wa.align(student, "novel")
    assert rows[:old].equal(before[:old]) and not rows.equal(before)
    assert_close(rows[old:].norm(dim=1).mean(), rows[:old].norm(dim=1).mean())


@pytest.mark.parametrize("method", ["wa", "der"])
@pytest.mark.parametrize("nonnegative", [False, True])
def test_only_clipping_keeps_negative_weights_out_of_the_head(method, nonnegative):
    student = learner(method, nonnegative=nonnegative)
    scores_after(student, toy_stream())
    assert (student.net.head.weight >= 0).all() == nonnegative


def test_er_ace_pushes_down_no_class_that_its_batch_lacks():
    logits = torch.randn(3, 5, generator=torch.Generator().manual_seed(0), requires_grad=True)
    er_ace.among_present(logits, torch.tensor([4, 1, 4])).backward()
    assert logits.grad.any(0).tolist() == [False, True, False, False, True]


def test_the_second_stage_of_lws_moves_only_the_scales_and_the_tasks_rows():
    student, (*earlier, last) = learner("lws"), toy_stream()
    scores_after(student, earlier)
    second_stage, before = student.after_task, {}
    student.after_task = lambda: before.update(deepcopy(student.net.state_dict())) or second_stage()
    student.learn(last)
    changed = {name for name, value in student.net.state_dict().items() if not value.equal(before[name])}
    assert changed == {"head.weight"} and (student.scales != 1).all()
    moved = (student.net.head.weight != before["head.weight"]).any(1)
    assert moved.equal(student.counts[-1] > 0) and not moved.all()


def test_ders_old_extractors_and_their_statistics_survive_a_task():
    student, (*earlier, last) = learner("der"), toy_stream()
    scores_after(student, earlier)
    before, size = deepcopy(student.net.body.state_dict()), student.kept_bytes()
    student.learn(last)
    now = student.net.body.state_dict()
    assert all(now[name].equal(value) for name, value in before.items())
    assert len(student.net.body) == 3 and student.kept_bytes() > 1.4 * size


def test_ders_new_extractor_trains_only_what_the_first_one_did():
    student, (first, *later) = learner("der", network="deepnet"), toy_stream()
    student.learn(first)
    fixed = {name: each.clone() for name, each in student.net.body.named_parameters() if not each.requires_grad}
    scores_after(student, later)
    newest = dict(student.net.body[-1].named_parameters())
    assert fixed and all(newest[name].equal(value) for name, value in fixed.items())
    assert {name for name, each in newest.items() if not each.requires_grad} == fixed.keys()


def test_ders_refit_forgets_the_first_stages_head_and_moves_nothing_else():
    def refitted(bias):
        student, (*earlier, last) = learner("der", aligned="refit"), toy_stream()
        scores_after(student, earlier)
        refit, before = student.refit, {}

        def spoil_and_refit():
            student.net.head.bias.data[0] += bias
            before.update(deepcopy(student.net.body.state_dict()))
            refit()

        student.refit = spoil_and_refit
        student.learn(last)
        assert all(value.equal(before[name]) for name, value in student.net.body.state_dict().items())
        return student.net.head

    spoilt, usual = refitted(100), refitted(0)
    assert usual.weight.any() and spoilt.weight.equal(usual.weight) and spoilt.bias.equal(usual.bias)


def test_der_without_a_rate_for_its_refit_keeps_the_first_stages_head():
    unbalanced = learner("der")
    unbalanced.after_task = lambda: None
    assert final_scores("der", aligned="refit", second_lr=0).equal(scores_after(unbalanced, toy_stream()))


def test_a_second_stage_learns_the_same_head_from_features_computed_once():
    def scores(once):
        student = learner("er_balanced")

        def second_stage():
            features = evaluate(student.net, student.pool.inputs, features=True) if once else None
            student.second_stage(student.net.head.parameters(), student.batches, student.loss, features=features)

        student.after_task = second_stage
        return scores_after(student, toy_stream())

    assert_close(scores(True), scores(False), atol=1e-4, rtol=0)
    assert not scores(True).allclose(final_scores("er_balanced"), atol=1e-2)


def test_ranpac_task_by_task_is_ridge_regression_on_all_the_data():
    student, tasks = after("ranpac"), toy_stream()
    units = student.expand(torch.cat([task.images for task in tasks])).double()
    targets = F.one_hot(torch.tensor([student.classes.index(name) for task in tasks for name in task.labels]))
    gram = units.T @ units
    gram += student.settings.ridge * gram.diagonal().mean() * torch.eye(len(gram))
    expected = units @ torch.linalg.solve(gram, units.T @ targets.double())
    assert_close(units @ student.solve().double().T, expected, atol=1e-3, rtol=0)

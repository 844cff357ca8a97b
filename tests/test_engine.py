"""The engine as a researcher uses it: through settings and hooks, with no copy of the loop."""

import random
import threading
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import esa
from esa.engine import optimizers
from esa.engine.loop import Trained
from esa.engine.network import evaluate
from esa.methods import METHODS
from esa.methods.er_balanced import BalancedReplay
from esa.runs import contract
from esa.stems import cache
from tests.toys import TRAINED, final_scores, learner, usable

WITH_A_MEMORY = [name for name in TRAINED if METHODS[name].remember is not Trained.remember]
DISTILLING = [name for name in TRAINED if "distillation" in METHODS[name].search]
CHANGES = {
    "optimizer": ["adamw", "muon"],
    "schedule": ["linear"],
    "label_smoothing": [0.2],
    "augment": ["crop"],
    "autoaugment": [True],
    "cutmix": [1.0],
    "clip": [0.01],
}


def made(method, **options):
    return contract.maker(method, mixed_precision=False, **options)()


@pytest.mark.parametrize("method", TRAINED)
def test_every_setting_of_the_loop_reaches_every_method(method):
    quick = {"epochs": 2, "lr": 0.01}
    usual = final_scores(method, **quick)
    for name, values in CHANGES.items():
        for value in values:
            assert not final_scores(method, **quick, **{name: value}).equal(usual), f"{name} {value} is ignored"


@pytest.mark.parametrize("method", WITH_A_MEMORY)
def test_every_method_with_a_memory_may_give_it_half_of_each_batch(method):
    def exemplars_per_sample(batches):
        student, drawn = learner(method, memory=6, batches=batches, **usable(method, second_lr=0)), []
        load = student.load
        student.learn(contract.toy_task({"0": 40, "1": 40}))
        # Beyond the first replayed batch, DER++ draws one more of the same size.
        student.load = lambda parts: drawn.append(parts[:2]) or load(parts)
        student.learn(contract.toy_task({"2": 60}, 1))
        return sum(len(rows) for parts in drawn for rows in parts) / (60 * student.settings.epochs) - 1

    assert exemplars_per_sample("shuffled") < 0.15 and exemplars_per_sample("halves") > 0.35


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
@pytest.mark.parametrize("method", ["esa", "ewc", "rwalk"])
def test_the_contract_holds_with_other_optimisers(method, optimizer):
    esa.check_method(method, optimizer=optimizer, epochs=8, network="der-mlp")  # Narrow, as Muon is slow.


def test_muons_update_has_nearly_equal_singular_values():
    matrix = torch.randn(40, 12, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1, 12)
    values = torch.linalg.svdvals(optimizers.orthogonalised(matrix))
    assert values.min() > 0.6 and values.max() < 1.25


@pytest.mark.parametrize("augment", ["none", "crop"])
@pytest.mark.parametrize("method", DISTILLING)
def test_the_teacher_is_the_network_as_the_last_task_left_it(method, augment):
    student, answers = learner(method, augment=augment), []
    loss = student.loss

    def watched(logits, batch):
        answers.append((student.teacher(batch), batch.inputs))
        return loss(logits, batch)

    student.loss = watched
    first, *later = contract.toy_stream()
    student.learn(first)
    for task in later:
        before = deepcopy(student.net)
        answers.clear()
        student.learn(task)
        for taught, inputs in (answers[0], answers[-1]):
            torch.testing.assert_close(taught, evaluate(before, inputs))


@pytest.mark.parametrize("method", DISTILLING)
def test_distillation_changes_what_is_learned(method):
    assert not final_scores(method, distillation=0).equal(final_scores(method))


@pytest.mark.parametrize("optimizer", ["sgd", "adamw", "muon"])
def test_each_group_of_parameters_has_its_own_rate(optimizer):
    class StillBody(BalancedReplay):
        def parameter_groups(self):
            self.before = deepcopy(self.net)
            return [{"params": self.net.body.parameters(), "lr": 0}, {"params": self.net.head.parameters()}]

    student = made(StillBody, optimizer=optimizer)
    student.learn(contract.toy_stream()[0])
    assert all(map(torch.equal, student.net.body.parameters(), student.before.body.parameters()))
    assert not student.net.head.weight.equal(student.before.head.weight)


def test_a_loss_can_hold_the_features_near_the_teachers():
    def drift(weight):
        class Anchored(BalancedReplay):
            def loss(self, logits, batch):
                loss = super().loss(logits, batch)
                if self.teacher.net is None:
                    return loss
                return loss + weight * F.mse_loss(batch.features, self.teacher.features(batch))

        student, (first, second, _) = made(Anchored, epochs=12), contract.toy_stream()
        student.learn(first)
        before = evaluate(student.net, second.images, features=True)
        student.learn(second)
        return (evaluate(student.net, second.images, features=True) - before).norm()

    assert drift(30) < drift(0) / 2


class SideBySide(nn.ModuleList):
    def forward(self, inputs):
        return torch.cat([body(inputs) for body in self], 1)


class Growing(BalancedReplay):
    def grow(self, task):
        if task > 1:
            new = self.new_network()
            self.net.widen(SideBySide([self.net.body.requires_grad_(False), new.body]), self.net.width + new.width)
        super().grow(task)


def test_a_network_can_grow_with_every_task():
    esa.check_method(Growing)
    one, three = made(Growing), made(Growing)
    contract.scores_after(one, contract.toy_stream()[:1])
    contract.scores_after(three, contract.toy_stream())
    assert three.net.width == 3 * one.net.width
    assert all(map(torch.equal, one.net.body.parameters(), three.net.body[0][0].parameters()))


def test_a_second_stage_moves_only_its_own_parameters():
    class Refitted(BalancedReplay):
        def after_task(self):
            self.before = deepcopy(self.net)
            self.second_stage(self.net.head.parameters(), self.batches, self.loss, epochs=2)

    student = made(Refitted, network="convnet")
    student.learn(contract.toy_stream()[0])
    torch.testing.assert_close(student.net.body.state_dict(), student.before.body.state_dict(), rtol=0, atol=0)
    assert not student.net.head.weight.equal(student.before.head.weight)
    assert all(weights.requires_grad for weights in student.net.parameters())


@pytest.mark.parametrize("method", METHODS)
def test_another_threads_draws_change_nothing(method):
    options = {"augment": "crop", "cutmix": 0.5, "autoaugment": True, "epochs": 2} if method in TRAINED else {}
    alone, done = final_scores(method, **options), threading.Event()

    def draw():
        while not done.wait(1e-4):
            torch.rand(1), random.random(), np.random.rand()

    noise = threading.Thread(target=draw)
    noise.start()
    try:
        cache._fitted.clear()
        disturbed = final_scores(method, **options)
    finally:
        done.set()
        noise.join()
    assert disturbed.equal(alone)


@pytest.mark.parametrize("method", METHODS)
def test_a_method_declares_itself_and_a_subclass_does_not_pass_for_it(method):
    declared = METHODS[method]
    assert declared.name == method and declared.title
    assert set(declared.search) <= set(declared.Settings.model_fields)
    child = type("Child", (declared,), {})
    assert (child.name, child.title, child.citation, child.search) == ("", "", "", declared.search)

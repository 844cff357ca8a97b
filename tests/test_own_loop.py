"""ESA's head and loss in a stranger's code, with her optimiser, her data and her loader."""

import subprocess
import sys
from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils.data import DataLoader

import esa
from esa.methods.esa import PlainESA
from esa.runs import contract
from tests.toys import FIXTURES, ROOT, final_scores, learner, toy_experiment

OPTIMIZERS = {
    "momentum": partial(torch.optim.SGD, lr=0.1, momentum=0.9),
    "adamw": partial(torch.optim.AdamW, lr=0.1),
    "fused": partial(torch.optim.Adam, lr=0.1, fused=True),
}


def test_a_name_loads_only_what_it_needs():
    code = """
import sys, esa
assert not {"torch", "numpy"} & set(sys.modules)
import torch
before = set(sys.modules)
esa.Experts, esa.esa_loss, esa.class_weights
assert set(sys.modules) - before == {"esa.model", "esa.merge", "esa.loss"}, set(sys.modules) - before
esa.streams.rng, esa.engine.loop.Trained, esa.data.split.Split, esa.report.tables.export, esa.classifier.Update
[getattr(esa, name) for name in esa.__all__]
assert "esa_book" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_one_optimiser_trains_every_expert_that_is_added(kind):
    net = nn.Sequential(nn.Linear(4, 6), head := esa.Experts(6))
    optimizer, inputs = OPTIMIZERS[kind](net.parameters()), torch.eye(4)
    for classes in (2, 3, 3, 4):
        head.add(classes)  # The last task's loss, and so its graph, is still alive.
        before = head.stacked().detach()
        for _ in range(30):
            optimizer.zero_grad()
            (loss := F.cross_entropy(net(inputs[:classes]), torch.arange(classes))).backward()
            optimizer.step()
        assert (head.stacked() != before).flatten(1).any(1).all() and loss < 0.7


def test_an_optimiser_keeps_its_momentum_within_a_task():
    (head := esa.Experts(1)).add(2)
    head.add(3)
    optimizer = torch.optim.SGD(head.parameters(), lr=0, momentum=0.5)
    head.new.grad = torch.ones_like(head.new)
    optimizer.step()
    optimizer.step()
    assert (optimizer.state[head.new]["momentum_buffer"] == 1.5).all()


def test_a_trained_head_loads_into_a_new_one_within_a_network(tmp_path):
    trained, fresh = (nn.Sequential(nn.Linear(3, 5), esa.Experts(5)) for _ in range(2))
    for classes in (2, 4, 7):
        trained[1].add(classes)
        torch.save(trained.state_dict(), tmp_path / "net.pt")
        fresh.load_state_dict(torch.load(tmp_path / "net.pt", weights_only=True))
        assert_close(fresh(torch.eye(3)), deepcopy(trained)(torch.eye(3)))
    with pytest.raises(RuntimeError, match="size mismatch"):
        esa.Experts(6).load_state_dict(trained[1].state_dict())


def test_a_slip_with_the_head_names_its_cause():
    with pytest.raises(ValueError, match="Call add"):
        (head := esa.Experts(2))(torch.ones(1, 2))
    head.add(5)
    with pytest.raises(ValueError, match="all classes so far: at least 5"):
        head.add(2)


def test_soft_labels_weigh_as_their_parts_do():
    logits, w = torch.tensor([[1.0, 2, 0], [0, 1, 3]]), torch.tensor([3.0, 2, 1])
    exemplar, labels = torch.tensor([False, True]), torch.tensor([2, 0])
    hard = esa.esa_loss(logits, labels, ~exemplar, exemplar, w)
    assert_close(esa.esa_loss(logits, F.one_hot(labels).float(), ~exemplar, exemplar, w), hard)
    shares, logs = torch.tensor([[0, 0, 1], [0.25, 0.75, 0]]), -logits.log_softmax(1)
    expected = (logs[0, 2] + 0.75 * logs[1, 0] + 1.5 * logs[1, 1]) / (1 + 0.75 + 1.5)
    assert_close(esa.esa_loss(logits, shares, ~exemplar, exemplar, w), expected)


def test_the_plain_class_computes_what_esa_does_by_default():
    plain = PlainESA(learner("esa").settings)
    assert contract.scores_after(plain, contract.toy_stream()).equal(final_scores("esa"))


def test_a_split_goes_into_a_loader_with_its_classes_numbered_as_a_learner_numbers_them(toy_file):
    split, taught = esa.make_split(esa.load_dataset(toy_file), tasks=3), learner("finetune", epochs=1)
    for task, images in enumerate(split):
        taught.learn(given := esa.Task.of(images))
        x, y = next(iter(DataLoader(split.torch_dataset(task, lambda image: 255 * image), 1000)))
        assert_close(x, given.images.float())
        assert [taught.classes[number] for number in y] == given.labels
        assert set(split.torch_test_set(task).targets) == set(range(len(taught.classes)))
    assert len(split.torch_test_set()) == len(split.data.test)


@pytest.mark.parametrize("form", [list, np.array, torch.tensor])
def test_any_labels_split_by_the_books_rule(form):
    labels = np.arange(3000) % 6
    tasks = esa.split_labels(form(labels.tolist()), tasks=3, overlap=0.5, imbalance=10)
    rows = [row for task in tasks for row in task]
    assert len(set(rows)) == len(rows) and [len(set(labels[task])) for task in tasks] == [2, 3, 4]
    for sizes in (np.unique(labels[task], return_counts=True)[1] for task in tasks):
        assert sizes.max() / sizes.min() == pytest.approx(10, rel=0.1)
    with pytest.raises(ValueError, match="one class for each row"):
        esa.split_labels(np.eye(6))


@pytest.mark.parametrize("method", ["esa", "joint", "slda"])
def test_a_trained_learner_is_the_runs_and_survives_saving(method, toy_file, tmp_path):
    experiment = toy_experiment(toy_file, method)
    (trained := esa.train(experiment)).save(tmp_path / "learner")
    test = esa.Task.of(esa.load_dataset(toy_file).test)
    names = esa.load_learner(tmp_path / "learner", experiment).predict(test.images / 255)
    assert names == trained.predict(test.images)
    assert 100 * np.mean(np.array(names) == test.labels) == pytest.approx(esa.run(experiment).accuracy)
    with pytest.raises(ValueError, match="from 0 to 1"):
        trained.predict(test.images - 0.5)
    trained.save(tmp_path / "learner")
    with pytest.raises(FileExistsError):
        trained.save(toy_file)
    with pytest.raises(ValueError, match="another method"):
        esa.load_learner(tmp_path / "learner", toy_experiment(toy_file, "er"))


def test_a_learner_file_of_version_2_opens(toy_file):
    opened = esa.load_learner(FIXTURES / "learner-2.safetensors", esa.Experiment(toy_file, "slda"))
    test = esa.Task.of(esa.load_dataset(toy_file).test)
    assert np.mean(np.array(opened.predict(test.images)) == test.labels) > 0.5

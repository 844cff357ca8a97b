"""What defines ESA+, and streaming LDA on each of its stems."""

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

import esa
from esa.engine.learner import Task, seeded
from esa.runs.contract import toy_stream, toy_task
from esa.stems.two_layers import TwoLayerStem
from tests.toys import final_scores, learner

PROBE = toy_task(dict.fromkeys("0123", 5), seed=99).images


def joined(tasks):
    return Task(torch.cat([task.images for task in tasks]), [name for task in tasks for name in task.labels])


def scores_by_name(model, tasks):
    for task in tasks:
        model.learn(task)
    return model.scores(PROBE)[:, [model.classes.index(name) for name in "0123"]]


@pytest.mark.parametrize("method", ["slda", "slda_small", "slda_wide"])
def test_given_its_stem_slda_equals_its_joint_training_in_any_order(method):
    first, second, third = toy_stream()
    reference = learner(method)
    expected = scores_by_name(reference, [first, second, third])
    for tasks in ([joined([first, second, third])], [third, first, second], [second, joined([third, first])]):
        model = learner(method)
        model.own_stem = lambda: reference.stem
        reference.stem.fit = lambda images: None
        assert_close(scores_by_name(model, tasks), expected, atol=1e-3 * expected.abs().max(), rtol=0)


@pytest.mark.parametrize("normalised", [True, False])
def test_slda_is_the_textbook_formula(normalised):
    model, everything = learner("slda", normalised=normalised, shrinkage=0.1), joined(toy_stream())
    scores = scores_by_name(model, toy_stream())
    features, probe = (model.encode(images).double() for images in (everything.images, PROBE))
    features, probe = features - features.mean(0), probe - features.mean(0)
    labels = torch.tensor([int(name) for name in everything.labels])
    means = torch.stack([features[labels == each].mean(0) for each in range(4)])
    covariance = (features - means[labels]).T.cov(correction=0)
    covariance += 0.1 * covariance.diag().mean() * torch.eye(len(covariance))
    weights = means @ covariance.inverse()
    squares = (weights * means).sum(1)
    expected = probe @ weights.T / squares.sqrt() if normalised else probe @ weights.T - squares / 2
    assert_close(scores.double(), expected, atol=1e-3 * expected.abs().max(), rtol=0)


@pytest.mark.parametrize("memory", [100, 500])
def test_small_slda_uses_most_of_the_bytes_of_k_images_and_no_more(memory):
    model = learner("slda_small", memory=memory, filters=160)
    for task in toy_stream():
        model.learn(Task(task.images.repeat(1, 3, 4, 4), task.labels))
    assert 0.8 < model.kept_bytes() / (memory * 3 * 32 * 32) <= 1


def test_a_method_that_is_cut_to_a_budget_refuses_pretrained_weights():
    with pytest.raises(ValueError, match="use slda"):
        esa.Experiment(method="slda_small", recipe="pretrained")


def test_the_two_layer_stem_sees_each_image_alone_and_as_its_mirror_image():
    with seeded(0):
        images, stem = torch.randint(256, (12, 3, 32, 32), dtype=torch.uint8), TwoLayerStem(3, filters=8)
        stem.fit(images)
    features = stem(images)
    assert features.shape == (12, stem.width) and len(features.unique(dim=0)) == 12
    assert stem(images[3:4]).equal(features[3:4])
    assert_close(stem(images.flip(3)), features)


def test_esa_plus_without_its_additions_is_esa():
    stripped = {"balance": "w", "batches": "halves", "distillation": 0, "herding": False}
    assert_close(final_scores("esa_plus", **stripped), final_scores("esa"))


@pytest.mark.parametrize("head", ["experts", "single"])
def test_starting_from_means_points_a_new_row_at_its_class(head):
    model = learner("esa_plus", from_means=True, head=head)
    first, second, _ = toy_stream()
    model.learn(first)
    model.train = lambda: None
    model.learn(second)
    new_class = F.one_hot(torch.arange(4).repeat_interleave(5))[:, 3].bool()
    scores = model.scores(PROBE)[:, 3]
    assert scores[new_class].min() > scores[~new_class].max()

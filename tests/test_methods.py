"""The property that defines each method, and proof that its own term does something."""

import random
from copy import deepcopy
from math import log

import pytest
import torch
from torch import nn, tensor
from torch.nn import functional as F
from torch.testing import assert_close

from esa.engine.memory import Reservoir, balanced, herd
from esa.engine.perturb import perturbations
from esa.engine.teacher import distillation
from esa.methods import METHODS, bic, ewc, rm
from esa.methods.derpp import logit_matching
from esa.runs.contract import scores_after, toy_stream, toy_task
from esa_book.studies.readings import PLAIN, SINGLE_CHANGES
from tests.toys import ABLATED, final_scores, learner, usable


def weights_of(network):
    return ewc.flat(list(network.parameters()))


def after(method, tasks=3, **options):
    trained = learner(method, **options)
    scores_after(trained, toy_stream()[:tasks])
    return trained


@pytest.mark.parametrize(
    ("method", "off"),
    [
        ("er", {"memory": 0}),
        ("er_balanced", {"memory": 0}),
        ("ewc", {"penalty": 0}),
        ("rwalk", {"path_weight": 0}),
        ("icarl", {"distillation": 0}),
        ("icarl", {"targets": "sigmoid"}),
        ("icarl", {"rehearse": False}),
        ("gdumb", {"memory": 0}),
        ("bic", {"distillation": 0}),
        ("derpp", {"alpha": 0}),
        ("derpp", {"beta": 0}),
        ("rm", {"by_uncertainty": False}),
        ("clser", {"consistency": 0}),
        ("esa_plus", {"distillation": 0}),
        ("esa_plus", {"balance": "none"}),
        ("esa_plus", {"herding": False}),
        ("esa_plus", {"from_means": True}),
        ("esa_plus", {"refit": 5}),
        ("slda", {"normalised": False}),
        ("slda", {"mirror": False}),
        ("slda_wide", {"mirror": False}),
    ],
    ids=str,
)
def test_switching_off_a_term_changes_the_result(method, off):
    assert not final_scores(method, **off).allclose(final_scores(method), atol=1e-4)


@pytest.mark.parametrize("change", [*SINGLE_CHANGES, PLAIN, *ABLATED], ids=str)
def test_every_reading_and_variant_of_esa_computes_something_else(change):
    base = {} if change == PLAIN else PLAIN
    assert not final_scores("esa", **base | change).allclose(final_scores("esa", **base), atol=1e-4)


def test_esa_without_its_parts_is_replay():
    stripped = final_scores("esa", head="single", balance="none", batches="shuffled")
    assert_close(stripped, final_scores("er_balanced"), atol=1e-3, rtol=0)


def test_esa_weighs_an_exemplar_by_the_samples_it_stands_for():
    # Task 1 has 30, 12 and 3 samples, and K = 9 keeps three of each.
    assert_close(after("esa", 2, memory=9, **PLAIN).w, tensor([log(11) + 1, log(5) + 1, log(2) + 1, 1]))


def test_joints_adjustment_takes_the_log_of_each_classs_size_from_its_score():
    joint = learner("joint", adjustment=2.0)
    adjusted = scores_after(joint, toy_stream())
    moved = (final_scores("joint") - adjusted).mean(0)
    assert_close(moved, 2 * joint.counts.sum(0).log())


def test_joint_on_one_task_is_fine_tuning():
    assert weights_of(after("joint", 1).net).equal(weights_of(after("finetune", 1).net))


def test_a_small_class_is_kept_whole_and_its_spare_slots_are_used():
    labels = tensor([0] * 50 + [1] * 2)
    kept = balanced(labels, 20)
    assert len(kept.unique()) == 20
    assert labels[kept].bincount().tolist() == [18, 2]


def test_the_reservoir_holds_every_item_with_the_same_chance():
    random.seed(0)
    held = torch.zeros(20)
    for _ in range(2000):
        reservoir = Reservoir(5, held=0, offered=0)
        for item in range(20):
            reservoir.offer([item])
            assert len(reservoir.slots) == min(item + 1, 5)
        held[reservoir.rows] += 1
    assert_close(held / 2000, torch.full((20,), 0.25), atol=0.035, rtol=0)


def test_er_offers_each_sample_once():
    assert after("er").reservoir.offered == sum(len(task.labels) for task in toy_stream())


def test_er_without_a_memory_is_fine_tuning():
    assert final_scores("er", memory=0).equal(final_scores("finetune"))


@pytest.mark.parametrize("network", ["mlp", "patches", "convnet"])
@pytest.mark.parametrize("method", ["ewc", "rwalk"])
def test_the_penalty_holds_trained_weights_in_every_recipe(method, network):
    def moved(penalty):
        trained = after(method, 2, network=network, penalty=penalty)
        assert (trained.fisher >= 0).all() and trained.fisher.any()
        return (weights_of(trained.net.body) - trained.anchor).norm()

    assert moved(1000) < 0.7 * moved(0)


@pytest.mark.parametrize("shift", [0.0, 0.1])
def test_ewc_adds_the_gradient_of_its_penalty(shift):
    trained = after("ewc", 1, penalty=2)
    trained.before_task()
    for weights in trained.weights:
        weights.data += shift
        weights.grad = torch.zeros_like(weights)
    trained.after_backward()
    expected = 2 * 2 * ewc.unit_range(trained.fisher) * shift
    assert_close(ewc.flat([weights.grad for weights in trained.weights]), expected)


def test_ewc_without_a_penalty_is_plain_training_on_task_and_memory():
    # With room for every image, the reservoir and the balanced memory hold the same ones.
    trained = learner("ewc", memory=200, penalty=0)
    plain = learner("finetune")
    plain.remember = lambda: plain.pool.rows
    assert scores_after(trained, toy_stream()).equal(scores_after(plain, toy_stream()))


def test_the_per_sample_fisher_does_not_depend_on_the_batch():
    net, task = after("ewc", 1).net, toy_task({"0": 4, "1": 4})
    labels = tensor([0] * 4 + [1] * 4).flip(0)
    one, eight = (ewc.per_sample_fisher(net, task.images, labels, batch) for batch in (1, 8))
    squares = []
    for image, label in zip(task.images, labels, strict=True):
        gradients = torch.autograd.grad(F.cross_entropy(net(image[None]), label[None]), list(net.body.parameters()))
        squares.append(ewc.flat(gradients).square())
    assert_close(one, eight)
    assert_close(one, torch.stack(squares).mean(0))


def test_rwalks_path_sums_to_the_drop_in_loss():
    trained = learner("rwalk")
    trained.net = nn.ModuleDict({"body": nn.ParameterList([tensor([3.0, -4.0])])})
    trained.before_task()
    (weights,) = trained.weights
    (weights.square().sum() / 2).backward()
    trained.after_backward()
    weights.data -= 0.001 * weights.grad
    trained.after_step(None, None)
    assert trained.path.sum().item() == pytest.approx(12.5 - weights.square().sum().item() / 2, rel=0.01)
    trained.after_task()
    assert (trained.score > 0).all()


def test_scaling_to_the_unit_range_survives_equal_values():
    assert ewc.unit_range(torch.ones(3)).tolist() == [0, 0, 0]


def test_herding():
    features = F.normalize(torch.rand(30, 5, generator=torch.Generator().manual_seed(0)))
    picks = herd(features, 40)
    assert sorted(picks.tolist()) == list(range(30))
    assert herd(features, 7).equal(picks[:7])
    for step in range(4):
        distances = ((features[picks[:step]].sum(0) + features) / (step + 1) - features.mean(0)).norm(dim=1)
        assert picks[step] == distances.index_fill(0, picks[:step], torch.inf).argmin()


def test_icarl_predicts_from_its_exemplars_not_its_head():
    trained = after("icarl")
    trained.net.head.weight.data.zero_()
    assert scores_after(trained, []).equal(final_scores("icarl"))


def test_distillation_covers_the_old_classes_only():
    taught = 2 * tensor([[1.0, 3]]).log()
    assert distillation(tensor([[0.0, 0, 50]]), taught).item() == pytest.approx(log(2))


def test_gdumb_does_not_depend_on_earlier_weights():
    trained = after("gdumb", 2)
    for weights in trained.net.parameters():
        weights.data.fill_(5)
    assert scores_after(trained, toy_stream()[2:]).equal(final_scores("gdumb"))


def test_bics_correction_starts_as_the_identity_and_lowers_inflated_classes():
    labels = tensor([0, 1, 2, 3])
    logits = torch.eye(4) + tensor([0, 0, 3, 3])
    assert bic.corrected(logits, bic.IDENTITY, 2).equal(logits)
    assert bic.corrected(logits, bic.fit_correction(logits, labels, 2), 2).argmax(1).equal(labels)
    assert bic.fit_correction(logits[:2], labels[:2], 2).equal(bic.IDENTITY)


def test_bics_correction_changes_only_the_new_classes_logits():
    with_it, without = after("bic", 2), after("bic", 2, correct=False)
    assert_close(with_it.net.state_dict(), without.net.state_dict(), atol=0, rtol=0)
    scores, uncorrected = scores_after(with_it, []), scores_after(without, [])
    assert scores[:, :3].equal(uncorrected[:, :3])
    assert not scores[:, 3:].allclose(uncorrected[:, 3:])


@pytest.mark.parametrize("memory", [10, 40])
def test_bic_never_validates_on_an_image_that_it_has_trained_on(memory):
    trained, validated = set(), set()

    class Watched(bic.BiC):
        def after_step(self, logits, batch):
            trained.update(image.numpy().tobytes() for image in self.pool.images[batch.rows])

        def after_task(self):
            held_out = {image.numpy().tobytes() for image in self.pool.images[self.held_out]}
            assert not held_out & trained
            validated.update(held_out)
            super().after_task()

    sizes = [{"0": 20, "1": 1, "2": 2}, {"3": 9, "4": 5, "0": 3}, {"5": 8, "1": 1}]
    tasks = [toy_task(each, seed) for seed, each in enumerate(sizes)]
    scores_after(Watched(Watched.Settings(memory=memory, epochs=1)), tasks)
    assert len(validated) >= 5


def test_derpp_matches_only_the_logits_that_existed():
    stored, known = tensor([[1.0, 2, 0, 0, 0]]), tensor([[True, True, False, False, False]])
    assert logit_matching(tensor([[1.0, 2, 7, 8, 9]]), stored, known) == 0
    assert logit_matching(tensor([[2.0, 5, 7, 8, 9]]), stored, known) == 5
    assert logit_matching(tensor([[2.0, 5, 7, 8, 9]]), stored.masked_fill(~known, 99), known) == 5


def test_derpp_never_refreshes_stored_logits():
    first = after("derpp", 1, memory=200)
    last = after("derpp", 2, memory=200)
    assert last.memory_widths.tolist() == [3] * 45 + [4] * 39
    assert last.memory_logits[:45, :3].equal(first.memory_logits)


def test_rms_uncertainty_and_spread():
    votes = tensor([[2] * 12, [0] * 6 + [1] * 6]).T
    assert rm.uncertainty(votes).tolist() == [0, 0.5]
    assert rm.spread(10, 3).tolist() == [0, 3, 6]
    assert rm.spread(5, 4).tolist() == [0, 1, 2, 3]
    assert rm.spread(7, 4).tolist() == [0, 1, 3, 5]


def test_rm_votes_on_twelve_really_different_images():
    images = toy_task({"0": 6}).images
    copies = list(perturbations(images))
    assert len({copy.numpy().tobytes() for copy in [images, *copies]}) == 13
    assert all(alone.equal(copy[2:3]) for alone, copy in zip(perturbations(images[2:3]), copies, strict=True))


def test_clser_copies_follow_their_rates():
    trained = after("clser", 1, plastic_rate=0, stable_rate=1, alpha=0)
    start = deepcopy(trained.plastic.body)
    scores_after(trained, toy_stream()[1:])
    assert weights_of(trained.plastic.body).equal(weights_of(start))
    assert weights_of(trained.stable).equal(weights_of(trained.net))
    assert all(weights.grad is None for copy in (trained.plastic, trained.stable) for weights in copy.parameters())


@pytest.mark.parametrize("method", [name for name in METHODS if "herding" in METHODS[name].Settings.model_fields])
def test_herding_changes_which_exemplars_are_kept_and_not_how_many(method):
    at_random, herded = (
        learner(method, memory=9, herding=each, **usable(method, balanced=True)) for each in (False, True)
    )
    for each in (at_random, herded):
        each.learn(toy_task({"0": 20, "1": 20, "2": 20}))
    assert at_random.memory_labels.equal(herded.memory_labels) and len(herded.memory_labels) == 9
    assert not at_random.memory_images.equal(herded.memory_images)

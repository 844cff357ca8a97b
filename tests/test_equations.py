"""ESA's model, merge and loss, against cases worked by hand."""

from math import log

import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from esa.loss import class_weights, esa_loss, experts_aware, samples_aware
from esa.merge import group_average, rescaling
from esa.model import Experts, logits

# Expert 1 has two classes and rows of norm 5 and 1, so ν = 3. Expert 2 has three of norm 6.
ROWS = tensor([[[3.0, 4, 1], [0, 1, 0], [0, 0, 0]], [[6, 0, 2], [0, 6, 0], [0, -6, 4]]])
VOTES = tensor([[1.0, 1, 0], [1, 1, 1]])


def two_experts(**settings):
    head = Experts(2, **settings)
    head.add(torch.ones(2))
    head.add(torch.ones(3))
    head.old.data, head.new.data = ROWS[:1].clone(), ROWS[1:].clone()
    return head


@pytest.mark.parametrize(("power", "second"), [(1, 0.5), (0, 1.0), (-1, 2.0), (-2, 4.0)])
def test_rescaling(power, second):
    assert_close(rescaling(ROWS, VOTES, power), tensor([1, second]))


def test_no_gradient_passes_through_the_rescaling():
    assert not rescaling(ROWS.clone().requires_grad_(), VOTES, 1).requires_grad


def test_group_average_counts_only_the_experts_that_have_a_class():
    each = tensor([[8.0, 1, 99], [8, 6, -2]])[..., None]
    assert_close(group_average(each, VOTES, tensor([1, 0.5]))[:, 0], tensor([6.0, 2, -1]))


def test_merged_logits():
    # At x = (1, 1) the experts give (8, 1) and (8, 6, −2), and the second is halved.
    assert_close(two_experts()(tensor([[1.0, 1]])), tensor([[6.0, 2, -1]]))


def test_one_expert_is_a_plain_head():
    head, features = Experts(4), torch.rand(5, 4)
    head.add(torch.ones(3))
    assert_close(head(features), logits(features, head.new[0]))


def test_the_scale_of_a_later_expert_does_not_matter():
    head = two_experts()
    head.new.data *= 7
    assert_close(head.merged(), two_experts().merged())


def test_growing_keeps_old_experts_and_can_start_from_their_merge():
    head = two_experts()
    merged = head.merged()
    head.add(torch.ones(4), from_merged=True)
    assert head.stacked().shape == (3, 4, 3)
    assert_close(head.old[:, :3], ROWS)
    assert_close(head.new[0, :3], merged)


@pytest.mark.parametrize("frozen", [False, True])
def test_old_experts_learn_unless_frozen(frozen):
    head = two_experts(freeze_old=frozen)
    head(tensor([[1.0, 1]])).sum().backward()
    assert_close(head.new.grad[0, :, 0], tensor([0.25, 0.25, 0.5]))
    assert head.old.grad is None if frozen else head.old.grad[0, :, 0].tolist() == [0.5, 0.5, 0]


def test_class_weights():
    weights = class_weights(tensor([90, 0, 4]), tensor([10, 0, 0]), scale=2)
    assert_close(weights, tensor([log(19) + 1, 1, log(9) + 1]))


def test_losses():
    merged = tensor([[1.0, 3], [1, 3], [1, 1]]).log()  # Probabilities (¼, ¾), (¼, ¾) and (½, ½).
    labels, in_task, weights = tensor([1, 0, 1]), tensor([1.0, 0, 0]), tensor([3.0, 2])
    ea, sa = log(4 / 3), 3 * log(4) + 2 * log(2)
    assert experts_aware(merged, labels, in_task).item() == pytest.approx(ea)
    assert samples_aware(merged, labels, 1 - in_task, weights).item() == pytest.approx(sa)
    assert esa_loss(merged, labels, in_task, 1 - in_task, weights).item() == pytest.approx((ea + sa) / 6)

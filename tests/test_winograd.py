"""The deep recipe's shortcuts in float32 compute what the plain ways do."""

import pytest
import torch
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from esa.backbones.winograd import convolve
from esa.engine.optimizers import orthogonalised, orthogonalised_by_gram
from esa.streams import seeded


def error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize(
    ("size", "kept"),
    [((7, 7), (7, 7)), ((7, 7), (6, 6)), ((3, 3), (3, 3)), ((2, 5), (2, 4)), ((1, 1), (1, 1)), ((9, 8), (8, 8))],
)
def test_values_and_gradients_are_the_plain_convolutions(size, kept):
    with seeded(0):
        given = torch.randn(4, 16, *size, requires_grad=True), torch.randn(24, 16, 3, 3, requires_grad=True)
        upstream = torch.randn(4, 24, *kept)
    found, expected = convolve(*given, *kept), F.conv2d(*given, padding=1)[..., : kept[0], : kept[1]]
    assert error(found, expected) < 3e-5
    for pair in zip(*(torch.autograd.grad(each, given, upstream) for each in (found, expected)), strict=True):
        assert error(*pair) < 3e-5


def test_it_saves_arithmetic_and_keeps_the_layout():
    maps = torch.ones(128, 128, 7, 7).contiguous(memory_format=torch.channels_last)
    with FlopCounterMode(display=False) as counter:
        result = convolve(maps, torch.ones(128, 128, 3, 3), 7, 7)
    assert counter.get_total_flops() < 0.35 * (2 * maps.numel() * 128 * 9)
    assert result.is_contiguous(memory_format=torch.channels_last)


def test_bfloat16_takes_the_plain_way():
    maps, filters = torch.rand(2, 4, 7, 7), torch.rand(4, 4, 3, 3)
    with torch.autocast("cpu", torch.bfloat16):
        assert convolve(maps, filters, 7, 7).equal(F.conv2d(maps, filters, padding=1))


@pytest.mark.parametrize("shape", [(32, 288), (40, 9)])
def test_steps_on_the_gram_matrix_give_the_same_update(shape):
    with seeded(0):
        matrix = torch.randn(shape) * torch.logspace(0, -4, shape[0])[:, None]
    assert error(orthogonalised_by_gram(matrix, 3), orthogonalised(matrix, 3)) < 1e-4

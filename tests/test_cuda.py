"""The CUDA path. Without a GPU these are skipped."""

import pytest
import torch

import esa
from esa.methods import METHODS
from esa.runs import contract
from tests.toys import TRAINED, final_scores, learner, usable

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(autouse=True)
def on_the_gpu(own_folders, monkeypatch):
    monkeypatch.setenv("ESA_DEVICE", "cuda")


@pytest.mark.parametrize("method", METHODS)
def test_the_contract_holds(method):
    assert learner(method).device.type == "cuda"
    esa.check_method(method)


@pytest.mark.parametrize("method", TRAINED)
def test_a_gpu_draws_the_same_numbers_and_learns_the_same(method, monkeypatch):
    gentle = {"lr": 0.003, "epochs": 2, "augment": "crop-flip"}
    if method == "tandem":  # Its head is compared below.
        gentle["share"] = 1.0
    on_gpu = final_scores(method, **gentle)
    monkeypatch.setenv("ESA_DEVICE", "cpu")
    torch.testing.assert_close(on_gpu, final_scores(method, **gentle), atol=0.01, rtol=0.01)


@pytest.mark.parametrize(("method", "options"), [("slda_wide", {}), ("tandem", {"share": 0.0})])
def test_a_head_on_two_layers_scores_alike(method, options, monkeypatch):
    """Not the same, since a difference in rounding can lead k-means to other filters."""
    on_gpu = final_scores(method, **options)
    monkeypatch.setenv("ESA_DEVICE", "cpu")
    both = torch.stack([on_gpu, final_scores(method, **options)])
    assert both.flatten(1).corrcoef()[0, 1] > 0.99
    assert both[0].argmax(1).equal(both[1].argmax(1))


@pytest.mark.parametrize(
    ("network", "optimizer"),
    [("resnet32", "sgd"), ("resnet32", "adamw"), ("resnet32", "muon"), ("deepnet", "normed-muon")],
)
@pytest.mark.parametrize("method", ["esa_plus", "rwalk", "rm"])
def test_a_convolutional_network_repeats_itself(method, network, optimizer):
    options = usable(method, network=network, optimizer=optimizer, autoaugment=True, cutmix=0.5, epochs=1)
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        first, second = (
            contract.scores_after(contract.maker(METHODS[method], **options)(), contract.toy_stream())
            for _ in range(2)
        )
    assert first.equal(second)

import os

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from esa.data.sources import is_present
from esa.streams import seeded
from tests.toys import toy_arrays

# Toy networks gain nothing from more threads, and exact repeats need a fixed number.
torch.set_num_threads(1)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before any test imports onnxruntime.
os.environ["HF_HUB_OFFLINE"] = "1"


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs_data"):
        if not is_present(mark.args[0]):
            pytest.skip(f"{mark.args[0]} is not in ESA_DATA")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("ESA_RESULTS", str(tmp_path / "runs"))
    monkeypatch.setenv("ESA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ESA_DEVICE", "cpu")


@pytest.fixture(scope="session")
def mobilenet_folder(tmp_path_factory):
    """Random weights in the form of the default backbone's. Its batch norms have seen some data."""
    import timm

    with seeded(0):
        network = timm.create_model("mobilenetv3_large_100", bn_momentum=1.0)
        network(torch.rand(8, 3, 64, 64).cumsum(2).sin() + torch.randn(8, 3, 1, 1))
    save_file(network.state_dict(), (folder := tmp_path_factory.mktemp("mobilenet")) / "model.safetensors")
    return folder


@pytest.fixture
def offline_default(mobilenet_folder, monkeypatch):
    monkeypatch.setattr("esa.stems.mobilenet.WEIGHTS", str(mobilenet_folder))


@pytest.fixture(scope="session")
def toy_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "toy.npz"
    np.savez(path, **toy_arrays())
    return str(path)

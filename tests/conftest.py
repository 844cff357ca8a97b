import os

import numpy as np
import pytest
import torch

from esa.data.sources import is_present
from tests.toys import toy_arrays

# Toy networks gain nothing from more threads, and exact repeats need a fixed number.
torch.set_num_threads(1)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before any test imports onnxruntime.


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
def toy_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "toy.npz"
    np.savez(path, **toy_arrays())
    return str(path)

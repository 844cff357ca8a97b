import pickle
import struct

import numpy as np
import pytest
from torchvision import datasets

import esa
from esa.data.catalog import BUILT_IN
from tests.toys import NAMES, toy_arrays


@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.needs_data(name)) for name in BUILT_IN])
def test_the_pinned_fingerprint_and_class_count_are_the_datasets(name):
    data = esa.load_dataset(name)
    assert (data.fingerprint, len(data.train.sizes)) == (BUILT_IN[name].fingerprint, BUILT_IN[name].classes)


def test_mnist5k():
    data = esa.load_dataset("mnist5k")
    assert (data.train.sizes, data.test.sizes) == tuple(dict.fromkeys("0123456789", n) for n in (400, 100))


def test_mnist_from_torchvision_equals_the_same_images_in_an_npz(tmp_path, monkeypatch):
    arrays, raw = toy_arrays(), tmp_path / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for part, prefix in (("train", "train"), ("test", "t10k")):
        pixels, labels = arrays[f"x_{part}"][::-1], arrays[f"y_{part}"][::-1].astype(np.uint8)
        (raw / f"{prefix}-images-idx3-ubyte").write_bytes(
            struct.pack(">4i", 2051, *pixels.shape) + pixels.tobytes()
        )
        (raw / f"{prefix}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, len(labels)) + labels.tobytes())
    np.savez(tmp_path / "same.npz", **arrays | {"classes": np.array(list("012345"))})
    monkeypatch.setenv("ESA_DATA", str(tmp_path))
    assert esa.load_dataset("mnist").fingerprint == esa.load_dataset(tmp_path / "same.npz").fingerprint


def test_cifar_from_torchvision_equals_the_same_images_in_an_npz(tmp_path, monkeypatch):
    pixels, labels = np.random.default_rng(0).integers(256, size=(6, 32, 32, 3), dtype=np.uint8), [5, 4, 3, 2, 1, 0]
    batch = {"data": pixels.transpose(0, 3, 1, 2).reshape(6, -1), "fine_labels": labels}
    (tmp_path / "cifar-100-python").mkdir()
    for name, content in {"train": batch, "test": batch, "meta": {"fine_label_names": NAMES}}.items():
        (tmp_path / "cifar-100-python" / name).write_bytes(pickle.dumps(content))
    np.savez(tmp_path / "same.npz", x_train=pixels, x_test=pixels, y_train=labels, y_test=labels, classes=NAMES)
    monkeypatch.setenv("ESA_DATA", str(tmp_path))
    monkeypatch.setattr(datasets.cifar, "check_integrity", lambda *_: True)
    assert esa.load_dataset("cifar100").fingerprint == esa.load_dataset(tmp_path / "same.npz").fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x_train": np.zeros((180, 8, 8))}, "should be uint8"),
        ({"y_test": np.zeros(3, int)}, "60 images and y_test has 3 labels"),
        ({"classes": np.array(["a"])}, "one distinct name"),
        ({"classes": np.array([{}], dtype=object)}, "pickled"),
        ({"x_test": np.zeros((60, 9, 9), np.uint8)}, "differ in shape"),
    ],
)
def test_a_bad_npz_is_refused_with_the_cause(tmp_path, change, message):
    np.savez(tmp_path / "bad.npz", **toy_arrays() | change)
    with pytest.raises(ValueError, match=message):
        esa.load_dataset(tmp_path / "bad.npz")

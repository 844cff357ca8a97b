"""Downloading a dataset, from a server of the test's own on loopback."""

import gzip
import hashlib
import socket
import ssl
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import requests
from torchvision import datasets

import esa
from esa.data import downloads
from tests.toys import toy_arrays


def mnist_archives():
    arrays, files = toy_arrays(), {}
    for part, prefix in (("train", "train"), ("test", "t10k")):
        pixels, labels = arrays[f"x_{part}"], arrays[f"y_{part}"].astype(np.uint8)
        files[f"{prefix}-images-idx3-ubyte.gz"] = struct.pack(">4i", 2051, *pixels.shape) + pixels.tobytes()
        files[f"{prefix}-labels-idx1-ubyte.gz"] = struct.pack(">2i", 2049, len(labels)) + labels.tobytes()
    return {name: gzip.compress(content) for name, content in files.items()}


@pytest.fixture
def mirrors(tmp_path, monkeypatch):
    """A function that points torchvision at mirrors, each named for how it behaves."""
    archives = mnist_archives()

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            _, manner, name = self.path.split("/")
            content = archives[name]
            self.send_response(404 if manner == "missing" else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:10])
            time.sleep(0.3 if manner == "stalling" else 0)
            self.wfile.write({"cut": b"", "wrong": content[10:][::-1]}.get(manner, content[10:]))

    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("ESA_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "CONNECT_SECONDS", 0.1)
    monkeypatch.setattr(datasets.MNIST, "resources", [(n, hashlib.md5(c).hexdigest()) for n, c in archives.items()])
    address = f"http://127.0.0.1:{server.server_port}"
    yield lambda *manners: monkeypatch.setattr(
        datasets.MNIST, "mirrors", [f"{address}/{each}/" for each in manners]
    )
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("manners", [["stalling"], ["missing", "good"], ["cut", "good"], ["wrong", "good"]])
def test_a_slow_mirror_is_waited_for_and_a_bad_one_passed_over(mirrors, manners):
    mirrors(*manners)
    assert len(esa.load_dataset("mnist").train) == 180


@pytest.mark.parametrize("kept_bytes", [0, 6, 100])
def test_a_half_extracted_copy_is_replaced(mirrors, tmp_path, kept_bytes):
    mirrors("good")
    (tmp_path / "MNIST/raw").mkdir(parents=True)
    for name, content in mnist_archives().items():
        (tmp_path / "MNIST/raw" / name).write_bytes(content[:20])
        (tmp_path / "MNIST/raw" / name.removesuffix(".gz")).write_bytes(gzip.decompress(content)[:kept_bytes])
    assert len(esa.load_dataset("mnist").train) == 180


def test_without_a_connection_the_error_says_where_to_put_the_dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("ESA_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(datasets.CIFAR100, "url", f"http://127.0.0.1:{deaf.getsockname()[1]}/cifar.tar.gz")
        with pytest.raises(FileNotFoundError, match=r"refused.*Put cifar100\.npz .* or set ESA_DATA"):
            esa.load_dataset("cifar100")
    assert not list(tmp_path.iterdir())


def test_a_refused_certificate_is_called_that(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise requests.exceptions.SSLError("Max retries exceeded") from ssl.SSLError(1, "certificate verify failed")

    monkeypatch.setenv("ESA_DATA", str(tmp_path))
    monkeypatch.setattr(requests, "get", refuse)
    with pytest.raises(FileNotFoundError, match="certificate verify failed"):
        esa.load_dataset("cifar100")

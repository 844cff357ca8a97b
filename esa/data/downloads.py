"""The built-in datasets in torchvision's form, downloaded where they are missing or incomplete."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import requests
from tqdm import tqdm

from esa.checks import root_cause
from esa.data.dataset import Dataset, Images
from esa.plumbing.files import atomic
from esa.plumbing.progress import terminal

CONNECT_SECONDS = 5
STALL_SECONDS = 300
TORCHVISION = {
    "mnist": ("MNIST", "MNIST/raw"),
    "cifar10": ("CIFAR10", "cifar-10-batches-py"),
    "cifar100": ("CIFAR100", "cifar-100-python"),
}


@lru_cache(maxsize=3)
def from_torchvision(name: str, folder: Path) -> Dataset:
    from torchvision import datasets  # Slow to import, and most calls never need it.

    loader = getattr(datasets, TORCHVISION[name][0])
    with suppress(
        OSError, RuntimeError, ValueError, AssertionError
    ):  # torchvision's ways to miss a file or its end.
        return _loaded(name, loader, folder)
    try:
        for file, md5, urls in _archives(name, loader, folder):
            if not datasets.utils.check_integrity(file, md5):
                download(file, md5, urls)
            datasets.utils.extract_archive(str(file))
    except OSError as error:
        raise FileNotFoundError(
            f"{name} is missing or incomplete in {folder}, and downloading it failed ({error}). "
            f"Put {name}.npz or torchvision's {TORCHVISION[name][1]}/ there, or set ESA_DATA to the "
            "folder that has it. The dataset mnist5k needs no download."
        ) from None
    return _loaded(name, loader, folder)


def _loaded(name: str, loader: Any, folder: Path) -> Dataset:
    parts = [loader(folder, train=train) for train in (True, False)]
    names = np.array([each.partition(" - ")[0] for each in parts[0].classes])  # MNIST's are "0 - zero" and so on.
    train, test = (Images.of(np.asarray(part.data), names[np.asarray(part.targets)]) for part in parts)
    return Dataset(name, train, test)


def _archives(name: str, loader: Any, folder: Path) -> list[tuple[Path, str, list[str]]]:
    """Each archive's place, its checksum, and the addresses that serve it."""
    if not hasattr(loader, "mirrors"):
        return [(folder / loader.filename, loader.tgz_md5, [loader.url])]
    raw = folder / TORCHVISION[name][1]
    return [(raw / file, md5, [mirror + file for mirror in loader.mirrors]) for file, md5 in loader.resources]


def download(file: Path, md5: str | None, urls: list[str]) -> None:
    from torchvision.datasets.utils import check_integrity

    failures = []
    for url in urls:
        try:
            with atomic(file) as scratch:
                _fetch(url, scratch)
                if not check_integrity(scratch, md5):
                    raise OSError("its checksum is wrong")
            return
        except OSError as error:
            failures.append(f"{url}: {root_cause(error)}")
    raise OSError("; ".join(failures))


def _fetch(url: str, path: Path) -> None:
    """torchvision has one timeout for both, so it either waits long for no network or gives up on a slow one."""
    with requests.get(url, stream=True, timeout=(CONNECT_SECONDS, STALL_SECONDS)) as reply, path.open("wb") as file:
        reply.raise_for_status()
        size = int(reply.headers.get("Content-Length", 0)) or None
        with tqdm.wrapattr(file, "write", size, desc=Path(url).name, file=terminal(), delay=1) as counting:
            for chunk in reply.iter_content(2**16):
                counting.write(chunk)

"""The built-in datasets, and the poster's setting for each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from esa.checks import Ratio, Share, checked, unknown

Default = Literal["default"]
Order = Literal["novel-first", "shuffled"]


@dataclass(frozen=True)
class Entry:
    title: str
    fingerprint: str | None
    """Pinned, so that finding a stored run needs no data."""
    tasks: int = 5
    overlap: float = 0.5
    imbalance: float | None = 100.0
    memory: int = 200
    stream: bool = False
    """Whether its tasks are its months."""
    classes: int | None = None


BUILT_IN = {
    "mnist5k": Entry("MNIST-5k", "aa7cfc42734db9b5", classes=10),
    "mnist": Entry("MNIST", "a2062ce9998ea6a0", classes=10),
    "cifar10": Entry("CIFAR-10", "5d1dd01811a6cc42", classes=10),
    "cifar100": Entry(
        "CIFAR-100", "d6cf016d056e6d06", tasks=10, overlap=0.3, imbalance=250.0, memory=2000, classes=100
    ),
    # Twenty exemplars for each class, as in the poster's three.
    "zoolake": Entry("ZooLake", "40b502bef0b8d545", tasks=23, imbalance=None, memory=700, stream=True, classes=35),
}


def entry(dataset: str) -> Entry:
    """The entry of a built-in dataset, or the defaults for a user's file or folder."""
    return BUILT_IN.get(dataset) or Entry(Path(dataset).name, None, imbalance=None)


def check_dataset(dataset: str) -> str:
    if dataset in BUILT_IN:
        return dataset
    path = Path(dataset).expanduser()
    if path.suffix.lower() != ".npz" and not (dataset and path.is_dir()):
        raise unknown("dataset", dataset, [*BUILT_IN, "a path ending in .npz", "a folder that exists"])
    # ./cifar100 is a folder, not the built-in dataset.
    return str(path.absolute() if str(path) in (*BUILT_IN, ".") else path)


def check_overlap(overlap: object) -> float:
    try:
        return checked("overlap", overlap, Share)
    except ValueError:
        raise ValueError(f"overlap cannot be {overlap!r}: it is a share from 0 to 1. For 50%, write 0.5.") from None


def check_imbalance(imbalance: object) -> float | None:
    return None if imbalance is None else checked("imbalance", imbalance, Ratio)

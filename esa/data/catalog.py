"""The built-in datasets, and the poster's setting for each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from esa.checks import Ratio, Share, checked, unknown

Default = Literal["default"]
Order = Literal["novel-first", "shuffled"]
ByRecipe = Mapping[str, Mapping[str, Any]]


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
    digits: bool = False
    """Whether its images are handwritten digits, which need no stem and must not be mirrored."""
    tuned_as: str = ""
    """Another dataset, whose tuned settings it takes."""
    in_recipes: ByRecipe = field(default_factory=dict)
    """The options that it needs, by recipe, or under "all"."""


_LARGE = {"epochs": 5, "batch": 128}
# Where one class fills nearly every batch, unclipped first steps can switch off all units for a rare class.
_CLIPPED = {"clip": 0.3}
BUILT_IN = {
    "mnist5k": Entry(
        "MNIST-5k", "aa7cfc42734db9b5", classes=10, digits=True, tuned_as="mnist", in_recipes={"cpu": _CLIPPED}
    ),
    "mnist": Entry("MNIST", "a2062ce9998ea6a0", classes=10, digits=True, in_recipes={"cpu": _LARGE | _CLIPPED}),
    "cifar10": Entry(
        "CIFAR-10", "5d1dd01811a6cc42", classes=10, in_recipes={"cpu": _LARGE | _CLIPPED, "deep": {"epochs": 24}}
    ),
    "cifar100": Entry(
        "CIFAR-100",
        "d6cf016d056e6d06",
        tasks=10,
        overlap=0.3,
        imbalance=250.0,
        memory=2000,
        classes=100,
        in_recipes={"cpu": _LARGE | {"clip": 0.0}, "resnet": {"network": "resnet32"}},
    ),
    "zoolake": Entry(
        "ZooLake",
        "40b502bef0b8d545",
        tasks=23,
        imbalance=None,
        memory=700,  # Twenty exemplars for each class, as in the poster's three.
        stream=True,
        classes=35,
        in_recipes={
            "all": {"align_objects": True},
            "cpu": _LARGE,
            # Most of its images are small, and far from those that a pretrained model has seen.
            "pretrained": {"resolution": 112, "image_side": 112, "layers": 4},
        },
    ),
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

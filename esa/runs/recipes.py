"""Recipes: a network and a schedule, shared by all methods."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from esa.checks import unknown

Options = dict[str, Any]
TUNED_FILE = Path(__file__).with_name("tuned.json")


def _is_digits(dataset: str) -> bool:
    return dataset in ("mnist", "mnist5k")


def _cpu(dataset: str, method: str, memory: int) -> Options:
    # Small datasets, and GDumb's memory, need more passes for a useful number of steps.
    length = {"epochs": 5, "batch": 128}
    if dataset not in ("mnist", "cifar10", "cifar100"):
        length = {"epochs": 10, "batch": 64}
    if method == "gdumb":
        length = {"epochs": 8, "batch": 128} if dataset == "cifar100" else {"epochs": 32, "batch": 64}
    network = {"network": "mlp", "mirror": False} if _is_digits(dataset) else {"network": "patches"}
    return network | length | _from_papers(dataset, method)


def _convnet(dataset: str, method: str, memory: int) -> Options:
    augment = "crop" if _is_digits(dataset) else "crop-flip"
    shared = {
        "network": "convnet",
        "epochs": 64 if method == "gdumb" else 16,
        "batch": 64,
        "lr": 0.1,
        "augment": augment,
        "mirror": not _is_digits(dataset),
    }
    return shared | _from_papers(dataset, method)


def _resnet(dataset: str, method: str, memory: int) -> Options:
    network = "resnet32" if dataset == "cifar100" else "resnet18"
    shared = {"network": network, "epochs": 256 if method == "gdumb" else 60, "batch": 128, "lr": 0.1}
    return _convnet(dataset, method, memory) | shared | {"weight_decay": 5e-4, "cutmix": 0.5}


def _pretrained(dataset: str, method: str, memory: int) -> Options:
    # Its native 224 pixels cost twice as much.
    stem = {"weights": "facebook/dinov2-small", "resolution": 168}
    return _cpu(dataset, method, memory) | {"network": "pretrained"} | stem


def _from_papers(dataset: str, method: str) -> Options:
    """Settings that the search leaves alone, where a method's authors give them by dataset."""
    if method == "derpp" and _is_digits(dataset):
        return {"beta": 1.0}
    if method == "clser" and _is_digits(dataset):
        return {"plastic_rate": 1.0, "stable_rate": 0.9}
    return {}


# From the authors' repositories, by memory size. Another size takes the nearest one's.
_SPLIT_MNIST: dict[str, dict[int, Options]] = {
    "er": {200: {"lr": 0.01}, 500: {"lr": 0.1}, 5120: {"lr": 0.1}},
    "derpp": {
        200: {"lr": 0.03, "memory_batch": 128, "alpha": 0.2, "beta": 1.0},
        500: {"lr": 0.03, "memory_batch": 10, "alpha": 1.0, "beta": 0.5},
        5120: {"lr": 0.1, "memory_batch": 64, "alpha": 0.2, "beta": 0.5},
    },
    "clser": {
        size: {"consistency": 2.0, "alpha": 0.99, "plastic_rate": 1.0} | own
        for size, own in {
            200: {"lr": 0.03, "memory_batch": 128, "stable_rate": 0.9},
            500: {"lr": 0.1, "memory_batch": 32, "stable_rate": 0.9},
            5120: {"lr": 0.1, "memory_batch": 32, "stable_rate": 0.8},
        }.items()
    },
    "icarl": {200: {"lr": 0.1, "targets": "sigmoid"}},
    "ewc": {0: {"penalty": 90, "fisher": "per-sample"}},
    "gdumb": {
        300: {"network": "gdumb-mlp", "lr": 0.05, "epochs": 128, "batch": 16, "momentum": 0.9}
        | {"weight_decay": 1e-6, "schedule": "restarts", "clip": 10, "augment": "crop"}
    },
}


def _split_mnist(dataset: str, method: str, memory: int) -> Options:
    network = {"network": "der-mlp", "outputs": 10, "mixed_precision": False, "mirror": False}
    schedule = {
        "lr": 0.03,
        "epochs": 1,
        "batch": 10,
        "momentum": 0,
        "weight_decay": 0,
        "schedule": "constant",
    }
    published = _SPLIT_MNIST.get(method, {0: {}})
    return {**network, **schedule, **published[min(published, key=lambda size: abs(size - memory))]}


@dataclass(frozen=True)
class Recipe:
    revision: int
    """Raise it when the recipe's network computes something else. A changed setting needs no revision."""
    options: Callable[[str, str, int], Options]
    """Settings for a dataset, a method and a memory size."""
    fixed_split: bool = False


RECIPES = {
    "cpu": Recipe(1, _cpu),
    "convnet": Recipe(1, _convnet),
    "resnet": Recipe(1, _resnet),
    "pretrained": Recipe(1, _pretrained),
    "split-mnist": Recipe(1, _split_mnist, fixed_split=True),
}


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    return RECIPES[name]


@cache
def _tuned() -> dict[str, dict[str, dict[str, Options]]]:
    return json.loads(TUNED_FILE.read_text())


def tuned(recipe: str, dataset: str, method: str) -> Options:
    """The settings that won on validation, if that search was made. mnist5k takes MNIST's."""
    return _tuned().get(recipe, {}).get("mnist" if _is_digits(dataset) else dataset, {}).get(method, {})

"""Recipes: a network and a schedule, shared by all methods."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from esa.checks import checked, unknown
from esa.engine import from_file
from esa.methods import METHODS, find_method

Options = dict[str, Any]
TUNED_FILE = Path(__file__).with_name("tuned.json")


# Where one class fills nearly every batch, unclipped first steps can switch off all units for a rare class.
_CLIPS = {"mnist": 0.3, "mnist5k": 0.3, "cifar10": 0.3, "cifar100": 0.0}
# AdamW lengthens the old classes' rows as it pushes them down, and aligning would then favour the new.
CLIPPED_WHEN_DEEP = ("wa",)


def is_digits(dataset: str) -> bool:
    return dataset in ("mnist", "mnist5k")


def _cpu(dataset: str, method: str, memory: int) -> Options:
    # Small datasets, and GDumb's memory, need more passes for a useful number of steps.
    length = {"epochs": 5, "batch": 128}
    if dataset not in ("mnist", "cifar10", "cifar100", "zoolake"):
        length = {"epochs": 10, "batch": 64}
    if method == "gdumb":
        length = {"epochs": 8, "batch": 128} if dataset == "cifar100" else {"epochs": 32, "batch": 64}
    network = {"network": "mlp", "mirror": False} if is_digits(dataset) else {"network": "patches"}
    return network | length | {"clip": _CLIPS.get(dataset, 1.0)} | _reading(dataset) | _from_papers(dataset, method)


def _convnet(dataset: str, method: str, memory: int) -> Options:
    augment = "crop" if is_digits(dataset) else "crop-flip"
    shared = {
        "network": "convnet",
        "epochs": 64 if method == "gdumb" else 16,
        "batch": 64,
        "lr": 0.1,
        "augment": augment,
        "mirror": not is_digits(dataset),
    }
    return shared | _reading(dataset) | _from_papers(dataset, method) | _on_pixels(dataset, method)


def _deep(dataset: str, method: str, memory: int) -> Options:
    flips, epochs = not is_digits(dataset), 24 if dataset == "cifar10" else 16
    shared = {
        "network": "deepnet",
        "optimizer": "normed-muon",
        "momentum": 0.8,
        "weight_decay": 0,
        "schedule": "linear",
        "epochs": 4 * epochs if method == "gdumb" else epochs,
        "batch": 128,
        "label_smoothing": 0.1,
        "augment": "shift-flip" if flips else "shift",
        "mirror_scores": flips,
        "mirror": flips,
    }
    if method in CLIPPED_WHEN_DEEP:
        shared["nonnegative"] = True
    if method == "der":  # Its old rows grow with every task, so aligning would boost the novel ones.
        shared["aligned"] = "refit"
    if method == "tandem":  # Mixed images are part of the method, and need pixels.
        shared["mixing"] = 0.4
    return shared | _reading(dataset) | _from_papers(dataset, method)


def _resnet(dataset: str, method: str, memory: int) -> Options:
    network = "resnet32" if dataset == "cifar100" else "resnet18"
    shared = {"network": network, "epochs": 256 if method == "gdumb" else 60, "batch": 128, "lr": 0.1}
    shared |= {"weight_decay": 5e-4, "cutmix": 0.5}
    return _convnet(dataset, method, memory) | shared | _on_pixels(dataset, method)


# From github.com/zhoudw-zdw/CIL_Survey: the epochs of each later task, and when the rate falls.
_PYCIL = {
    "finetune": (80, (40, 70)),
    "er_balanced": (70, (30, 50)),
    "icarl": (170, (80, 120)),
    "bic": (170, (60, 100, 140)),
    "wa": (170, (60, 100, 140)),
    "der": (170, (80, 120, 150)),
}


def _pycil(dataset: str, method: str, memory: int) -> Options:
    epochs, milestones = _PYCIL.get(method, _PYCIL["icarl"])
    first = {} if method == "bic" else {"epochs": 200, "milestones": (60, 120, 170), "weight_decay": 5e-4}
    schedule = {"schedule": "steps", "epochs": epochs, "milestones": milestones, "first_task": first}
    shared = {"network": "resnet32", "batch": 128, "batches": "shuffled", "lr": 0.1, "weight_decay": 2e-4}
    return _convnet(dataset, method, memory) | shared | schedule


def _pretrained(dataset: str, method: str, memory: int) -> Options:
    # Its native 224 pixels cost twice as much.
    stem: Options = {"weights": "facebook/dinov2-small", "resolution": 168}
    if dataset == "zoolake":  # Most of its images are smaller still, and far from those that the model has seen.
        stem |= {"resolution": 112, "image_side": 112, "layers": 4}
    if method == "slda_wide":  # Its own stem is only the second opinion here.
        stem["filters"] = 48
    return _cpu(dataset, method, memory) | {"network": "pretrained"} | stem


def _reading(dataset: str) -> Options:
    return {"align_objects": True} if dataset == "zoolake" else {}


def _from_papers(dataset: str, method: str) -> Options:
    """Settings that the search leaves alone, where a method's authors give them by dataset."""
    if method == "derpp" and is_digits(dataset):
        return {"beta": 1.0}
    if method == "clser" and is_digits(dataset):
        return {"plastic_rate": 1.0, "stable_rate": 0.9}
    return {}


def _on_pixels(dataset: str, method: str) -> Options:
    """RM's schedule and augmentation are part of the published method."""
    if method != "rm":
        return {}
    schedule = {"lr": 0.03 if dataset == "cifar100" else 0.05, "schedule": "restarts", "weight_decay": 1e-4}
    return schedule | {"autoaugment": True, "cutmix": 0.5}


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
    revision: int | str
    """Raise it when the recipe's network computes something else. A changed setting needs no revision."""
    options: Callable[[str, str, int], Options]
    """Settings for a dataset, a method and a memory size."""
    fixed_split: bool = False
    small_search: bool = False
    """Tune fewer settings on a quarter of the epochs, then the epochs, and hold no final: a run is slow."""


RECIPES = {
    "cpu": Recipe(1, _cpu),
    "convnet": Recipe(1, _convnet),
    "deep": Recipe(1, _deep, small_search=True),
    "resnet": Recipe(1, _resnet),
    "pretrained": Recipe(1, _pretrained),
    "pycil": Recipe(1, _pycil),
    "split-mnist": Recipe(1, _split_mnist, fixed_split=True),
}


def _from_file(name: str) -> Recipe:
    """The `cpu` recipe, untuned, with the file's `network` and `options` in place of its own."""
    source = from_file.source_of(name)
    defined = vars(from_file.execute(name, source))
    if not defined.keys() & {"network", "options"}:
        raise ValueError(f"The recipe {name} should define a function network(shape), or options, or both.")
    network = {"network": name} if "network" in defined and from_file.network_in(name) is not None else {}

    def options(dataset: str, method: str, memory: int) -> Options:
        own = defined.get("options", {})
        own = checked(f"The options of {name}", own(dataset, method, memory) if callable(own) else own, Options)
        # A setting that only some methods have is fine. One that none has is a slip.
        known = {each for kind in (*METHODS.values(), find_method(method)) for each in kind.Settings.model_fields}
        for option in own.keys() - (known - {"memory"}):
            raise unknown(f"option in {name}:", option, known - {"memory"})
        return _cpu(dataset, method, memory) | network | own

    return Recipe(from_file.source_digest(source), options)


def find_recipe(name: str) -> Recipe:
    """One of the book's recipes, or the one that a Python file defines."""
    if from_file.is_file(name):
        return _from_file(name)
    if name not in RECIPES:
        raise unknown("recipe", name, [*RECIPES, "a path ending in .py"])
    return RECIPES[name]


@cache
def tuned_settings() -> dict[str, dict[str, dict[str, Options]]]:
    return json.loads(TUNED_FILE.read_text())


def tuned(recipe: str, dataset: str, method: str) -> Options:
    """The settings that won on validation, if that search was made. mnist5k takes MNIST's."""
    return tuned_settings().get(recipe, {}).get("mnist" if is_digits(dataset) else dataset, {}).get(method, {})


def carried_over(recipe: str, dataset: str, method: str) -> Options:
    """Where no search was made, the batches that the method chose in the nearest one.

    Left to their classes' defaults, ESA would get half-and-half batches and most of its rivals would not.
    """
    if recipe == "split-mnist":
        return {}
    nearest = tuned("cpu", dataset, method) or tuned("cpu", "cifar10", method)
    return {name: value for name, value in nearest.items() if name == "batches"}

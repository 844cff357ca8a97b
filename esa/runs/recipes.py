"""Recipes: a network and a schedule, shared by all methods. A dataset or a method declares what else it needs."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from esa.checks import checked, unknown
from esa.data.catalog import ByRecipe, Entry, entry
from esa.engine import from_file
from esa.engine.learner import Setup
from esa.methods import METHODS, find_method

Options = dict[str, Any]
TUNED_FILE = Path(__file__).with_name("tuned.json")
STAND_IN = "cifar10"
"""The dataset whose searches stand in where another has had none."""


def _cpu(data: Entry) -> Options:
    network: Options = {"network": "mlp", "mirror": False} if data.digits else {"network": "patches"}
    return network | {"epochs": 10, "batch": 64, "clip": 1.0}


def _convnet(data: Entry) -> Options:
    augmentation = {"augment": "crop" if data.digits else "crop-flip", "mirror": not data.digits}
    return {"network": "convnet", "epochs": 16, "batch": 64, "lr": 0.1} | augmentation


def _deep(data: Entry) -> Options:
    flips = not data.digits
    return {
        "network": "deepnet",
        "optimizer": "normed-muon",
        "momentum": 0.8,
        "weight_decay": 0,
        "schedule": "linear",
        "epochs": 16,
        "batch": 128,
        "label_smoothing": 0.1,
        "augment": "shift-flip" if flips else "shift",
        "mirror_scores": flips,
        "mirror": flips,
    }


def _resnet(data: Entry) -> Options:
    return _convnet(data) | {"network": "resnet18", "epochs": 60, "batch": 128, "weight_decay": 5e-4, "cutmix": 0.5}


def _pycil(data: Entry) -> Options:
    """From github.com/zhoudw-zdw/CIL_Survey. A method that declares no schedule gets its iCaRL's."""
    first = {"epochs": 200, "milestones": (60, 120, 170), "weight_decay": 5e-4}
    schedule = {"schedule": "steps", "epochs": 170, "milestones": (80, 120), "first_task": first}
    shared = {"network": "resnet32", "batch": 128, "batches": "shuffled", "weight_decay": 2e-4}
    return _convnet(data) | shared | schedule


def _pretrained(data: Entry) -> Options:
    # Its native 224 pixels cost twice as much.
    return _cpu(data) | {"network": "pretrained", "weights": "facebook/dinov2-small", "resolution": 168}


def _split_mnist(data: Entry) -> Options:
    """The DER paper's. Each method declares the settings from its authors' repository."""
    network = {"network": "der-mlp", "outputs": 10, "mixed_precision": False, "mirror": False}
    return network | {
        "lr": 0.03,
        "epochs": 1,
        "batch": 10,
        "momentum": 0,
        "weight_decay": 0,
        "schedule": "constant",
    }


@dataclass(frozen=True)
class Recipe:
    revision: int | str
    """Raise it when the recipe's network computes something else. A changed setting needs no revision."""
    shared: Callable[[Entry], Options]
    known_as: tuple[str, ...]
    """The names under which datasets and methods declare what they need of it. A later one overrides."""
    overrides: Callable[[str, str, int], Options] = lambda dataset, method, memory: {}
    fixed_split: bool = False
    small_search: bool = False
    """Tune fewer settings on a quarter of the epochs, then the epochs, and hold no final: a run is slow."""

    def options(self, dataset: str, method: str, memory: int) -> Options:
        data = entry(dataset)
        options = self.shared(data) | self._among(data.in_recipes)
        options |= self._among(find_method(method).in_recipes(Setup(data, memory, options)))
        return options | self.overrides(dataset, method, memory)

    def _among(self, declared: ByRecipe) -> Options:
        return {name: value for each in ("all", *self.known_as) for name, value in declared.get(each, {}).items()}


RECIPES = {
    "cpu": Recipe(1, _cpu, ("cpu",)),
    "convnet": Recipe(1, _convnet, ("convnet",)),
    "deep": Recipe(1, _deep, ("deep",), small_search=True),
    "resnet": Recipe(1, _resnet, ("resnet",)),
    "pretrained": Recipe(1, _pretrained, ("cpu", "pretrained")),
    "pycil": Recipe(1, _pycil, ("pycil",)),
    "split-mnist": Recipe(1, _split_mnist, ("split-mnist",), fixed_split=True),
}


def _from_file(name: str) -> Recipe:
    """The `cpu` recipe, untuned, with the file's `network` and `options` in place of its own."""
    source = from_file.source_of(name)
    defined = vars(from_file.execute(name, source))
    if not defined.keys() & {"network", "options"}:
        raise ValueError(f"The recipe {name} should define a function network(shape), or options, or both.")
    network = {"network": name} if "network" in defined and from_file.network_in(name) is not None else {}

    def overrides(dataset: str, method: str, memory: int) -> Options:
        own = defined.get("options", {})
        own = checked(f"The options of {name}", own(dataset, method, memory) if callable(own) else own, Options)
        # A setting that only some methods have is fine. One that none has is a slip.
        known = {each for kind in (*METHODS.values(), find_method(method)) for each in kind.Settings.model_fields}
        for option in own.keys() - (known - {"memory"}):
            raise unknown(f"option in {name}:", option, known - {"memory"})
        return network | own

    return Recipe(from_file.source_digest(source), _cpu, ("cpu",), overrides)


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
    """The settings that won on validation, if that search was made."""
    return tuned_settings().get(recipe, {}).get(entry(dataset).tuned_as or dataset, {}).get(method, {})


def carried_over(dataset: str, method: str) -> Options:
    """Where no search was made, the batches that the method chose in the nearest one.

    Left to their classes' defaults, ESA would get half-and-half batches and most of its rivals would not.
    """
    nearest = tuned("cpu", dataset, method) or tuned("cpu", STAND_IN, method)
    return {name: value for name, value in nearest.items() if name == "batches"}

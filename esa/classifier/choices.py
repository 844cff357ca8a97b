"""From a method, a backbone and options to a learner's settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from esa.checks import unknown
from esa.engine.from_file import is_file
from esa.engine.learner import Learner
from esa.methods import METHODS
from esa.runs.experiment import Experiment
from esa.runs.recipes import tuned
from esa.stems.pretrained import workable_resolution

RECIPES = {"patches": "cpu", "pretrained": "pretrained"}


def best_method(backbone: str) -> str:
    return "slda_wide" if backbone == "patches" else "slda"


def compact(method: str) -> dict[str, Any]:
    """The options of a method that the user did not name. They keep its statistics at 16 MB."""
    return {"filters": 48} if method == "slda_wide" else {}


def settings_for(method: str, backbone: str, memory: int, options: Mapping[str, Any]) -> Learner.Settings:
    """The recipe's schedule for a user's data, with the values that were tuned on CIFAR-100."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if backbone not in RECIPES and "/" not in backbone and not Path(backbone).is_dir():
        raise unknown("backbone", backbone, [*RECIPES, "OWNER/MODEL on the Hugging Face hub", "a model's folder"])
    recipe = RECIPES.get(backbone, "pretrained")
    given = tuned(recipe, "cifar100", method) | ({} if backbone in RECIPES else {"weights": backbone})
    if options.get("optimizer", "sgd") != "sgd":
        given.pop("lr", None)
    refuse_files(options)
    settings = Experiment("own.npz", method, recipe=recipe, memory=memory, options=given | dict(options)).settings
    chosen = dict(settings)
    if "weights" in given | dict(options) and chosen["weights"] and "resolution" not in options:
        chosen["resolution"] = workable_resolution(chosen["weights"], chosen["resolution"])
    return settings.parse(chosen)


def refuse_files(settings: Mapping[str, Any]) -> None:
    """Loading a model must never run a Python file that the model names."""
    if is_file(network := str(settings.get("network"))):
        raise ValueError(f"A classifier runs no Python file, so its network cannot be {network}.")

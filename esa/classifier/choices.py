"""From a method, a backbone and options to a learner's settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from esa.checks import unknown
from esa.methods import METHODS
from esa.methods.learner import Learner
from esa.runs.experiment import Experiment
from esa.runs.recipes import tuned

RECIPES = {"patches": "cpu", "pretrained": "pretrained"}


def best_method(backbone: str) -> str:
    return "slda_wide" if backbone == "patches" else "slda"


def settings_for(method: str, backbone: str, memory: int, options: Mapping[str, Any]) -> Learner.Settings:
    """The recipe's schedule for a user's data, with the values that were tuned on CIFAR-100."""
    # Loading a model must never run a Python file that the model names.
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if backbone not in RECIPES and "/" not in backbone and not Path(backbone).is_dir():
        raise unknown("backbone", backbone, [*RECIPES, "OWNER/MODEL on the Hugging Face hub", "a model's folder"])
    recipe = RECIPES.get(backbone, "pretrained")
    given = tuned(recipe, "cifar100", method) | ({} if backbone in RECIPES else {"weights": backbone})
    return Experiment("own.npz", method, recipe=recipe, memory=memory, options=given | dict(options)).settings

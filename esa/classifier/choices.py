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
from esa.stems import mobilenet
from esa.stems.pretrained import workable_resolution

DEFAULT = "mobilenet"
RECIPES = {DEFAULT: "cpu", "patches": "cpu", "pretrained": "pretrained"}
WITHOUT_A_METHOD: dict[str, dict[str, Any]] = {
    DEFAULT: {"filters": 32, "shrinkage": 0.1},
    "patches": {"filters": 48},
    "pretrained": {"filters": 32, "shrinkage": 0.1},
}
"""Wide SLDA's options where no method is named. They keep the file small, and were chosen on validation."""
ALIGNED_SIDE = 112  # Aligning takes time by the pixel, and more pixels did no better on validation.


def best_method(backbone: str) -> str:
    return "slda_wide" if backbone in WITHOUT_A_METHOD else "slda"


def settings_for(method: str | None, backbone: str, memory: int, options: Mapping[str, Any]) -> Learner.Settings:
    """The recipe's schedule for a user's data, with the values that were tuned on CIFAR-100."""
    if backbone not in RECIPES and "/" not in backbone and not Path(backbone).is_dir():
        raise unknown("backbone", backbone, [*RECIPES, "OWNER/MODEL on the Hugging Face hub", "a model's folder"])
    ours = {} if method else WITHOUT_A_METHOD.get(backbone, {})
    if (method := method or best_method(backbone)) not in METHODS:
        raise unknown("method", method, METHODS)
    recipe = RECIPES.get(backbone, "pretrained")
    given = tuned(recipe, "cifar100", method) | ours | ({} if backbone in RECIPES else {"weights": backbone})
    if backbone == DEFAULT and method != "slda_wide":
        raise ValueError(f"The backbone {DEFAULT} goes with the method slda_wide. For {method}, leave it out.")
    if backbone == DEFAULT or (backbone == "pretrained" and ours):
        given["mobilenet"] = mobilenet.WEIGHTS
    if options.get("optimizer", "sgd") != "sgd":
        given.pop("lr", None)
    refuse_files(options)
    settings = Experiment("own.npz", method, recipe=recipe, memory=memory, options=given | dict(options)).settings
    chosen = dict(settings)
    if "weights" in given | dict(options) and chosen["weights"] and "resolution" not in options:
        chosen["resolution"] = workable_resolution(chosen["weights"], chosen["resolution"])
    if chosen.get("mobilenet") and settings.align_objects and not {"image_side", "resolution"} & options.keys():
        chosen["image_side"] = ALIGNED_SIDE
    return settings.parse(chosen)


def refuse_files(settings: Mapping[str, Any]) -> None:
    """Loading a model must never run a Python file that the model names."""
    if is_file(network := str(settings.get("network"))):
        raise ValueError(f"A classifier runs no Python file, so its network cannot be {network}.")

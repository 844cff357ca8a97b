"""What the book runs on ZooLake, besides the contest's methods."""

from esa.plumbing.files import SHIPPED
from esa.runs.experiment import Experiment
from esa.runs.recipes import tuned
from esa.runs.search import on_validation

COUNTS = SHIPPED / "zoolake.csv"
"""The training images of each class in each month."""
PRETRAINED = {"Pretrained SLDA": "slda", "Pretrained beside Wide SLDA": "slda_wide"}
FILTERS = (12, 48, 192)
DEFAULT_MODEL = Experiment("zoolake", "slda_wide", options=tuned("cpu", "cifar100", "slda_wide") | {"filters": 48})
"""What `Classifier` is without arguments, but for aligning the images."""


def steps() -> dict[str, Experiment]:
    """The trials behind the way in which the book reads ZooLake."""
    slda, joined = (Experiment("zoolake", method, recipe="pretrained") for method in PRETRAINED.values())
    return {
        "The default model, squeezed": on_validation(DEFAULT_MODEL, align_objects=False),
        "The default model, aligned": on_validation(DEFAULT_MODEL),
        "Pretrained, the last layer": on_validation(slda, layers=1),
        "Pretrained, four layers": on_validation(slda),
        "Four layers beside Wide SLDA": on_validation(joined),
    }


def sizes(dataset: str) -> list[Experiment]:
    """The default model on validation, with stems of several widths."""
    default = Experiment(dataset, DEFAULT_MODEL.method, options=DEFAULT_MODEL.options)
    return [on_validation(default, filters=filters) for filters in FILTERS]

"""What the book runs on ZooLake, besides the contest's methods."""

from dataclasses import replace

from esa.classifier.choices import ALIGNED_SIDE, DEFAULT, WITHOUT_A_METHOD
from esa.plumbing.files import SHIPPED
from esa.runs.experiment import Experiment
from esa.runs.recipes import tuned
from esa.runs.search import on_validation
from esa.stems.mobilenet import WEIGHTS

COUNTS = SHIPPED / "zoolake.csv"
"""The training images of each class in each month."""
PRETRAINED = {"Pretrained SLDA": "slda", "Pretrained beside Wide SLDA": "slda_wide"}
FILTERS = (12, 48, 192)
PATCHES = Experiment(
    "zoolake", "slda_wide", options=tuned("cpu", "cifar100", "slda_wide") | WITHOUT_A_METHOD["patches"]
)
"""What `Classifier` is with that backbone, but for aligning the images."""
DEFAULT_MODEL = replace(
    PATCHES,
    options=dict(PATCHES.options) | WITHOUT_A_METHOD[DEFAULT] | {"mobilenet": WEIGHTS, "image_side": ALIGNED_SIDE},
)
"""What it is without one."""


def steps() -> dict[str, Experiment]:
    """The trials behind the way in which the book reads ZooLake."""
    slda, joined = (Experiment("zoolake", method, recipe="pretrained") for method in PRETRAINED.values())
    return {
        "Patches, squeezed": on_validation(PATCHES, align_objects=False),
        "Patches, aligned": on_validation(PATCHES),
        "The default model, aligned": on_validation(DEFAULT_MODEL),
        "Pretrained, the last layer": on_validation(slda, layers=1),
        "Pretrained, four layers": on_validation(slda),
        "Four layers beside Wide SLDA": on_validation(joined),
    }


def sizes(dataset: str) -> list[Experiment]:
    """The backbone "patches" on validation, with stems of several widths."""
    patches = Experiment(dataset, PATCHES.method, options=PATCHES.options)
    return [on_validation(patches, filters=filters) for filters in FILTERS]

"""The runs that CI trains again, to see that the code still gives the stored figures."""

from typing import Any

from esa.methods import METHODS
from esa.runs.experiment import Experiment
from esa.runs.search import on_validation
from esa_book.studies.contest import TUNED

# Short and gentle, so that rounding moves a run little; with a tight memory, so that losing half of it shows.
STEADY = {"lr": 0.01, "epochs": 2, "batches": "halves", "clip": 1.0, "weight_decay": 1e-3}
MEMORY = 60
# Class means need few exemplars. BiC holds some out, and the ties in RM even out only among more.
OWN_MEMORY = {"icarl": 20, "bic": 80, "rm": 160}
# The same code at its full width would take as long as all other runs together.
SMALLER: dict[str, dict[str, Any]] = {"ranpac": {"expansion": 0.5}, "slda_wide": {"filters": 48}}


def _steady(dataset: str, method: str, memory: int, recipe: str = "cpu", **changes: object) -> Experiment:
    """Every searched setting is at its untuned value, so that retuning leaves the guard as it is."""
    experiment = Experiment(dataset, method, recipe=recipe, memory=memory)
    untuned = dict(experiment.untuned_settings)
    options = {name: untuned[name] for name in METHODS[method].search} | changes
    return on_validation(experiment, **{name: value for name, value in STEADY.items() if name in untuned} | options)


GUARDED = [
    *(_steady("mnist", method, OWN_MEMORY.get(method, MEMORY), **SMALLER.get(method, {})) for method in TUNED),
    _steady("cifar100", "esa", 500, epochs=5),  # After two epochs it has learned too little to miss its memory.
    _steady("mnist5k", "esa", 20, "deep", batch=64, clip=0.0, score_each_task=False),
]

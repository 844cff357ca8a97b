"""Class-incremental learning under a long tail: splits, methods and stored runs."""

from esa.data.generate import make_split
from esa.data.sources import load_dataset
from esa.data.split import load_split
from esa.methods.learner import Learner, Task
from esa.runs.experiment import Experiment
from esa.runs.record import Run
from esa.runs.sweep import SweepError, run, sweep

__all__ = [
    "Experiment",
    "Learner",
    "Run",
    "SweepError",
    "Task",
    "load_dataset",
    "load_split",
    "make_split",
    "run",
    "sweep",
]

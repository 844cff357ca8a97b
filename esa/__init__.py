"""Class-incremental learning under a long tail: splits, methods and stored runs."""

from esa.classifier import Classifier
from esa.classifier.exported import read_image
from esa.contract import check_method
from esa.data.generate import make_split
from esa.data.sources import load_dataset
from esa.data.split import load_split
from esa.engine.learner import Learner, Task
from esa.report.tidy import compare, to_frame
from esa.runs.experiment import Experiment
from esa.runs.outside import export_split, score_predictions
from esa.runs.record import Run
from esa.runs.sweep import SweepError, run, sweep
from esa.runs.tuning import tune

__all__ = [
    "Classifier",
    "Experiment",
    "Learner",
    "Run",
    "SweepError",
    "Task",
    "check_method",
    "compare",
    "export_split",
    "load_dataset",
    "load_split",
    "make_split",
    "read_image",
    "run",
    "score_predictions",
    "sweep",
    "to_frame",
    "tune",
]

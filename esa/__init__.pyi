# ESA itself
from .loss import class_weights as class_weights
from .loss import esa_loss as esa_loss
from .model import Experts as Experts

# The harness
from . import data as data
from . import engine as engine
from . import loss as loss
from . import merge as merge
from . import methods as methods
from . import model as model
from . import report as report
from . import streams as streams
from .data.generate import make_split as make_split
from .data.generate import split_labels as split_labels
from .data.sources import load_dataset as load_dataset
from .data.split import load_split as load_split
from .engine.learner import Learner as Learner
from .engine.learner import Task as Task
from .report.tidy import compare as compare
from .report.tidy import to_frame as to_frame
from .runs.contract import check_method as check_method
from .runs.experiment import Experiment as Experiment
from .runs.learners import load_learner as load_learner
from .runs.learners import train as train
from .runs.outside import export_split as export_split
from .runs.outside import score_predictions as score_predictions
from .runs.record import Run as Run
from .runs.sweep import SweepError as SweepError
from .runs.sweep import run as run
from .runs.sweep import sweep as sweep
from .runs.tuning import tune as tune

# The field tool
from . import classifier as classifier
from .classifier.classifier import Classifier as Classifier
from .classifier.exported import read_image as read_image

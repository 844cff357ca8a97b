from .classifier import Classifier as Classifier
from .evaluation import Evaluation as Evaluation
from .revising import Correction as Correction
from .update import Update as Update

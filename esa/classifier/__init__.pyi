from .classifier import Classifier as Classifier
from .counting import Counts as Counts
from .evaluation import Evaluation as Evaluation
from .review import Review as Review
from .revising import Correction as Correction
from .update import Update as Update

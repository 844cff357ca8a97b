"""Learning from a user's own images, month by month."""

from esa.classifier.classifier import Classifier
from esa.classifier.evaluation import Evaluation
from esa.classifier.revising import Correction
from esa.classifier.update import Update

__all__ = ["Classifier", "Correction", "Evaluation", "Update"]

"""What the notebooks share: checked parameters, sweeps that are counted, and display."""

from esa.notebook.chapter import Chapter
from esa.notebook.monthly import Learning, Predicting

__all__ = ["Chapter", "Learning", "Predicting"]

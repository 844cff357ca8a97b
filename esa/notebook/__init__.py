"""What notebooks of experiments share: checked parameters, sweeps that are counted, and display."""

from esa.notebook.chapter import Chapter

__all__ = ["Chapter"]

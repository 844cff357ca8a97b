"""Fine-tuning: train on each task alone, and keep nothing."""

from esa.engine.loop import Trained


class Finetune(Trained):
    name, title = "finetune", "Fine-tuning"
    look = "#999999", "x"
    revision = 1

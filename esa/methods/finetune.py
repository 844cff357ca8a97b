"""Fine-tuning: train on each task alone, and keep nothing."""

from esa.methods.loop import Trained


class Finetune(Trained):
    revision = 1

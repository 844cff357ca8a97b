"""Fine-tuning: train on each task alone, and keep nothing."""

from esa.data.catalog import ByRecipe
from esa.engine.learner import Setup
from esa.engine.loop import Trained


class Finetune(Trained):
    name, title = "finetune", "Fine-tuning"
    look = "#999999", "x"
    revision = 1

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        return {"pycil": {"epochs": 80, "milestones": (40, 70)}}

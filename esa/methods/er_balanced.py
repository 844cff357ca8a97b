"""Replay: one head, plain cross-entropy and a class-balanced memory. It is ESA's control."""

from typing import TypeAlias

from torch import Tensor

from esa.data.catalog import ByRecipe
from esa.engine.learner import Setup
from esa.engine.loop import Trained
from esa.engine.memory import exemplars
from esa.engine.settings import BalancedSettings


class BalancedReplay(Trained):
    name, title = "er_balanced", "Replay"
    look = "#0072B2", "s"
    revision = 1

    Settings: TypeAlias = BalancedSettings

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        return {"pycil": {"epochs": 70, "milestones": (30, 50)}}

    def remember(self) -> Tensor:
        return exemplars(self)

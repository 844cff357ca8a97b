"""The second pass of the `deep` recipe's search, which offers herding, strong augmentation and ESA's readings.

It starts from the winner of the first pass, so a method whose settings stand keeps its runs.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from esa.engine.ladders import TWOS
from esa.runs.experiment import Experiment
from esa.runs.search import Search
from esa_book.studies.readings import OPEN_POINTS

Rounds = Iterator[list[Experiment]]

# That of Rainbow Memory's code. Its parts only pay together, so they are offered together.
STRONG = {"augment": "crop-flip", "autoaugment": True, "cutmix": 0.5}
# What a method is not itself without. ESA without its rescaling is an ablation.
PART_OF_THE_METHOD: dict[str, dict[str, Any]] = {"rm": STRONG, "esa": {"power": 1.0}}
READINGS = {"esa": OPEN_POINTS}


def offered(experiment: Experiment) -> dict[str, Any]:
    """The settings that this pass may change, at their values before any search."""
    untuned = dict(experiment.untuned_settings)
    names = ["herding", *STRONG, *READINGS.get(experiment.method, ())]
    return {name: untuned[name] for name in names if name in untuned}


@dataclass
class Onwards(Search):
    """A search that goes on from `experiment`, a trial whose options hold all that has been chosen so far."""

    final: bool = False

    @property
    def chosen(self) -> dict[str, Any]:
        return {name: value for name, value in self.winner.options.items() if name != "score_each_task"}

    def rounds(self) -> Rounds:
        """By itself it only gives the trial a learning rate of its own."""
        yield [self.experiment]
        yield from self.rates()

    def rates(self) -> Rounds:
        start = self.winner
        yield from self.climb(start, "lr", [start.options["lr"] * factor for factor in TWOS if factor <= 8])

    def climb(self, start: Experiment, name: str, ladder: Sequence[Any]) -> Rounds:
        """Try the rungs beside the best so far, until it has no better neighbour."""
        rungs = [start.with_options(**{name: value}) for value in ladder]
        while wanted := self.untried_beside_best(rungs):
            yield wanted


@dataclass
class Widening(Onwards):
    lengths: Sequence[int] = ()
    """The numbers of epochs that the first pass could choose from."""
    readings: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    stood: Experiment | None = None
    """The winner of the first pass."""

    @classmethod
    def after(cls, first: Search) -> "Widening":
        method = first.experiment.method
        start = first.winner.with_options(**PART_OF_THE_METHOD.get(method, {}))
        lengths = next(knob.ladder for knob in first.knobs if knob.name == "epochs")
        return cls(start, (), lengths=lengths, readings=READINGS.get(method, {}), stood=first.winner)

    def rounds(self) -> Rounds:
        start = self.experiment
        yield (
            [start.with_options(herding=each) for each in (False, True)] if "herding" in start.options else [start]
        )
        yield from self._augmentations()
        for name, values in self.readings.items():
            yield [self.winner.with_options(**{name: value}) for value in values]
        if self.winner != self.stood:
            yield from self.rates()

    def _augmentations(self) -> Rounds:
        """Strong augmentation may need more epochs to pay, so it gets them before it is judged."""
        yield [strong := self.winner.with_options(**STRONG)]
        longer = [epochs for epochs in self.lengths if epochs >= strong.options["epochs"]]
        yield from self.climb(strong, "epochs", longer)
        if "cutmix" not in PART_OF_THE_METHOD.get(strong.method, {}):
            yield [self.best_of([strong.with_options(epochs=each) for each in longer]).with_options(cutmix=0.0)]

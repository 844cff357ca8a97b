"""Choosing settings on validation: one setting at a time, going on while the best lies on an edge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import mean
from typing import Any

from esa.data.catalog import BUILT_IN
from esa.methods import find_method
from esa.methods.slda import SLDA
from esa.runs.experiment import Experiment
from esa.runs.record import Run

Sweep = Callable[[Sequence[Experiment]], list[Run]]
SEED = 0
REPEAT_SEEDS = (7, 8)  # No table uses them.
POSTER_BASELINES = ("ewc", "rwalk", "icarl", "gdumb", "bic", "derpp", "rm", "clser")


@dataclass(frozen=True)
class Knob:
    name: str
    ladder: tuple[float, ...]
    """Every value that the search may reach, in order."""
    first: tuple[float, ...]
    """The values tried in any case."""
    start: float
    """The value while other settings are searched."""


def around(name: str, ladder: tuple[float, ...], start: float) -> Knob:
    middle = ladder.index(start)
    return Knob(name, ladder, ladder[max(middle - 1, 0) : middle + 2], start)


_TWOS = tuple(2.0**power for power in range(-3, 9))
_THREES = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_TENS = (1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4, 1e5)
LR = Knob("lr", _THREES, (0.01, 0.03, 0.1, 0.3), 0.03)
WEIGHT_DECAY = around("weight_decay", (0.0, *_THREES), 1e-3)
SHRINKAGE = Knob("shrinkage", _THREES, (0.003, 0.01, 0.03, 0.1, 0.3), 0.03)


def knobs_for(method: str, dataset: str) -> list[Knob]:
    """The learning rate, if it has one, then the settings that are most the method's own."""
    if issubclass(find_method(method), SLDA):
        return [SHRINKAGE, Knob("normalised", (False, True), (False, True), True)]
    own = {
        "ewc": [around("penalty", _TENS, 1.0)],
        "rwalk": [around("penalty", _TENS, 1.0)],
        "icarl": [around("distillation", _THREES, 1.0)],
        "bic": [around("distillation", _THREES, 1.0)],
        "esa_plus": [around("distillation", _THREES, 1.0)],
        "gdumb": [around("epochs", (2, 4, 8, 16, 32, 64, 128, 256), 8 if dataset == "cifar100" else 32)],
        # A reservoir holds few rare images, so the published β may give their labels too little weight.
        "derpp": [
            around("alpha", _THREES, 0.1),
            around("beta", _TWOS, 1.0 if dataset.startswith("mnist") else 0.5),
        ],
        # The lag is our adaptation, so no paper offers a value for it.
        "clser": [around("lag", _THREES, 0.3), around("consistency", _THREES, 0.1)],
    }
    settings = find_method(method).Settings.model_fields
    if "lr" not in settings:
        raise ValueError(f"{method} has no learning rate. Search its settings with Search and Knob of your own.")
    return [LR, *own.get(method, [WEIGHT_DECAY] if "weight_decay" in settings else [])]


def on_validation(experiment: Experiment, **options: Any) -> Experiment:
    return replace(experiment, seed=SEED, evaluate_on="validation", options={**experiment.options, **options})


@dataclass
class Search:
    """The trials for one experiment, in the order in which they were made."""

    experiment: Experiment
    knobs: Sequence[Knob]
    trials: dict[Experiment, Run] = field(default_factory=dict)
    repeated_rate: float | None = None
    """The learning rate that won on three seeds, where one seed was not enough."""

    @property
    def winner(self) -> Experiment:
        eligible = (
            trial
            for trial in self.trials
            if trial.seed == SEED and self.repeated_rate in (None, trial.options.get("lr"))
        )
        return max(eligible, key=lambda trial: self.trials[trial].accuracy)

    @property
    def best(self) -> Run:
        return self.trials[self.winner]

    @property
    def chosen(self) -> dict[str, Any]:
        return {knob.name: self.winner.options[knob.name] for knob in self.knobs}

    def rounds(self) -> Iterator[list[Experiment]]:
        """Yield the trials to make next. The caller puts their runs in `trials` before asking again."""
        settled = {knob.name: knob.start for knob in self.knobs}
        for knob in self.knobs:
            tried: list[float] = []
            values = list(knob.first)
            while values:
                yield [on_validation(self.experiment, **settled | {knob.name: value}) for value in values]
                tried += values
                settled = self.chosen
                place = knob.ladder.index(settled[knob.name])
                values = [value for value in knob.ladder[max(place - 1, 0) : place + 2] if value not in tried]
            if knob.name == "lr" and settled["lr"] > max(LR.first):
                yield from self._repeat_rates(up_to=settled["lr"])
                settled = self.chosen

    def _repeat_rates(self, up_to: float) -> Iterator[list[Experiment]]:
        """A rate above the first grid can win on one seed and collapse on the next, so it must win on three."""
        repeats = {
            trial.options["lr"]: [replace(trial, seed=seed) for seed in (SEED, *REPEAT_SEEDS)]
            for trial in self.trials
            if trial.options["lr"] <= up_to
        }
        yield [trial for group in repeats.values() for trial in group]
        self.repeated_rate = max(repeats, key=lambda lr: sum(self.trials[each].accuracy for each in repeats[lr]))


def tune(searches: Sequence[Search], sweep: Sweep) -> Sequence[Search]:
    """Carry out the searches side by side, so that each round can use every worker."""
    rounds = [(search, search.rounds()) for search in searches]
    while wanted := [(search, trial) for search, upcoming in rounds for trial in next(upcoming, [])]:
        fresh = [(search, trial) for search, trial in wanted if trial not in search.trials]
        for (search, trial), run in zip(fresh, sweep([trial for _, trial in fresh]), strict=True):
            search.trials[trial] = run
    return searches


def tune_learning_rates(variants: Sequence[Experiment], sweep: Sweep) -> Sequence[Search]:
    """Give each variant of a method its own learning rate, starting around the one that it inherits."""
    rates = [variant.settings.model_dump()["lr"] for variant in variants]
    knobs = [around("lr", tuple(sorted({*LR.ladder, rate})), rate) for rate in rates]
    return tune([Search(variant, [knob]) for variant, knob in zip(variants, knobs, strict=True)], sweep)


def best_baseline(setting: Experiment | str, sweep: Sweep) -> str:
    """The poster's baseline that does best on validation: in the usual setting, if the dataset is built in.

    One whose learning rate needed three seeds counts with its mean over them.
    """
    setting = Experiment(setting) if isinstance(setting, str) else setting
    setting = Experiment(setting.dataset) if setting.dataset in BUILT_IN else replace(setting, options={})
    trials = [on_validation(replace(setting, method=method)) for method in POSTER_BASELINES]
    bold = [trial for trial in trials if trial.settings.model_dump()["lr"] > max(LR.first)]
    runs = sweep(trials + [replace(trial, seed=seed) for trial in bold for seed in REPEAT_SEEDS])
    return max(
        POSTER_BASELINES, key=lambda name: mean(run.accuracy for run in runs if run.experiment.method == name)
    )

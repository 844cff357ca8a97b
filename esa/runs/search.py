"""Choosing settings on validation: one setting at a time, going on while the best lies on an edge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from statistics import mean, stdev
from typing import Any, get_args

from esa.checks import unknown
from esa.engine.batches import Drawing
from esa.engine.ladders import THREES, TWOS
from esa.engine.loop import Trained
from esa.engine.optimizers import USUAL_RATES
from esa.methods import find_method
from esa.runs.experiment import Experiment
from esa.runs.recipes import find_recipe
from esa.runs.record import Run

Sweep = Callable[[Sequence[Experiment]], list[Run]]
SEED = 0
REPEAT_SEEDS = (7, 8)  # No table uses them.
FINALISTS = 3
# The best learning rate depends on the batches, so each way of drawing them gets a search of its own.
CROSSED = ["batches", "lr"]
SHORTENED_BY = 4
# In a small search all methods keep the recipe's schedule and augmentation. Its optimiser needs no clip or decay.
LEFT_TO_THE_RECIPE = ("clip", "weight_decay", "schedule", "autoaugment", "cutmix")


class NothingToSearch(ValueError):
    pass


@dataclass(frozen=True)
class Knob:
    name: str
    ladder: tuple[Any, ...]
    """Every value that the search may reach, in order."""
    first: tuple[Any, ...]
    """The values tried in any case."""
    start: Any
    """The value while other settings are searched."""


def around(name: str, ladder: Sequence[Any], start: Any, above: int = 1) -> Knob:
    """Begin at the rung nearest to `start`, with its neighbours. A few values, or names, are all tried."""
    ladder = tuple(ladder)
    if not all(isinstance(value, int | float) for value in (*ladder, start)):
        return Knob(name, ladder, ladder, start if start in ladder else ladder[0])
    middle = min(range(len(ladder)), key=lambda rung: abs(ladder[rung] - start))
    first = ladder if len(ladder) <= 3 else ladder[max(middle - 1, 0) : middle + 1 + above]
    return Knob(name, ladder, first, ladder[middle])


BATCHES = around("batches", get_args(Drawing), "shuffled")
LR = around("lr", THREES, USUAL_RATES["sgd"], above=2)
WEIGHT_DECAY = around("weight_decay", (0.0, *THREES), 1e-3)
CLIPS = (0.3, 1.0, 0.0)


def _draws_on_a_memory(experiment: Experiment) -> bool:
    method = find_method(experiment.method)
    return issubclass(method, Trained) and method.remember is not Trained.remember


def _accepts(experiment: Experiment, name: str, value: Any) -> bool:
    try:
        experiment.with_options(**{name: value})
    except ValueError:
        return False
    return True


def _is_small(experiment: Experiment) -> bool:
    return find_recipe(experiment.recipe).small_search


def shortening(experiment: Experiment) -> dict[str, Any]:
    """The options that make a trial of a small search cheaper than a run."""
    if not _is_small(experiment) or not issubclass(find_method(experiment.method), Trained):
        return {}
    return {"epochs": ceil(dict(experiment.untuned_settings)["epochs"] / SHORTENED_BY), "score_each_task": False}


def _length(experiment: Experiment) -> Knob:
    """From a trial's epochs, in steps of two, up to the recipe's. Longer training can score lower."""
    most, short = dict(experiment.untuned_settings)["epochs"], shortening(experiment)["epochs"]
    ladder = tuple(sorted({ceil(most / 2**halvings) for halvings in range(most.bit_length() + 1)}))
    return Knob("epochs", ladder, (short,), short)


def _fewer(knobs: Sequence[Knob], start: dict[str, Any]) -> list[Knob]:
    """A small search takes the rate first, in steps of two, and the batches only at the best rate."""
    by_name = {knob.name: knob for knob in knobs if knob.name not in LEFT_TO_THE_RECIPE}
    first = []
    if by_name.pop("lr", None):
        first.append(around("lr", [start["lr"] * factor / 4 for factor in TWOS], start["lr"]))
    if by_name.pop("batches", None):
        first.append(replace(BATCHES, start=start["batches"]))
    return [*first, *by_name.values()]


def knobs_of(experiment: Experiment, more: Sequence[Knob] = ()) -> list[Knob]:
    """What is left to search. A setting among the experiment's options is given."""
    return [knob for knob in searchable(experiment, more) if knob.name not in experiment.options]


def searchable(experiment: Experiment, more: Sequence[Knob] = ()) -> list[Knob]:
    """The loop's settings, which every method searches, those that the method declares as its own, and `more`."""
    method, untuned = find_method(experiment.method), dict(experiment.untuned_settings)
    for name in method.search.keys() - untuned.keys():
        raise unknown("setting to search", name, untuned)
    ladders = {"clip": CLIPS, **method.search, "weight_decay": WEIGHT_DECAY.ladder}
    knobs = [BATCHES] if _draws_on_a_memory(experiment) else []
    if "lr" in untuned and "lr" not in method.search:
        knobs.append(around("lr", THREES, USUAL_RATES.get(untuned.get("optimizer", "sgd"), LR.start), above=2))
    for name in (name for name in ladders if name in untuned):
        # A fixed stem, for one, rules out augmentation.
        if len(usable := [value for value in ladders[name] if _accepts(experiment, name, value)]) > 1:
            knobs.append(around(name, usable, untuned[name]))
    knobs += more
    if _is_small(experiment):
        knobs = _fewer(knobs, untuned)
        if shortening(experiment) and "epochs" not in method.search:
            knobs.append(_length(experiment))  # Last, so that all other trials are short.
    if not knobs:
        raise NothingToSearch(f"{experiment.method} has nothing to search. Declare `search` on its class.")
    return knobs


def on_validation(experiment: Experiment, **options: Any) -> Experiment:
    return replace(experiment, seed=SEED, evaluate_on="validation", options={**experiment.options, **options})


def repeats(trial: Experiment) -> list[Experiment]:
    return [replace(trial, seed=seed) for seed in (SEED, *REPEAT_SEEDS)]


def steady_score(runs: Sequence[Run]) -> float:
    """The mean less the standard deviation: of two settings that score alike, the steadier wins."""
    accuracies = [run.accuracy for run in runs]
    return mean(accuracies) - (stdev(accuracies) if len(runs) > 1 else 0)


@dataclass
class Search:
    """The trials for one experiment, in the order in which they were made."""

    experiment: Experiment
    knobs: Sequence[Knob]
    trials: dict[Experiment, Run] = field(default_factory=dict)
    final: bool = True
    """Repeat the best few trials on two more seeds, and choose among them. A small search never does."""
    finalists: list[Experiment] = field(default_factory=list)

    @property
    def winner(self) -> Experiment:
        if self.finalists:
            return max(self.finalists, key=lambda trial: steady_score(self.runs_of(trial)))
        return self._ranked()[0]

    @property
    def best(self) -> Run:
        return self.trials[self.winner]

    @property
    def chosen(self) -> dict[str, Any]:
        return {knob.name: self.winner.options[knob.name] for knob in self.knobs}

    def runs_of(self, trial: Experiment) -> list[Run]:
        """A trial's run and its repeats."""
        return [self.trials[each] for each in repeats(trial) if each in self.trials]

    def first_step(self) -> dict[Experiment, Run]:
        """The trials of batches and learning rates, made while every other setting was at its start."""
        later = [knob for knob in self.knobs if knob.name not in CROSSED]
        return {
            trial: run
            for trial, run in self.trials.items()
            if trial.seed == SEED
            and "lr" in trial.options
            and all(trial.options[knob.name] == knob.start for knob in later)
        }

    def rounds(self) -> Iterator[list[Experiment]]:
        """Yield the trials to make next. The caller puts their runs in `trials` before asking again."""
        settled = {knob.name: knob.start for knob in self.knobs}
        crossed = [knob.name for knob in self.knobs[:2]] == CROSSED
        for knob in self.knobs[crossed:]:
            ways = [{"batches": way} for way in self.knobs[0].first] if crossed and knob.name == "lr" else [{}]
            while wanted := [trial for way in ways for trial in self._next_rungs(knob, settled | way)]:
                yield wanted
            settled = self.chosen
        if self.final and "lr" in settled and not _is_small(self.experiment):
            finalists = self._best_by_rate()[:FINALISTS]
            yield [each for trial in finalists for each in repeats(trial)]
            self.finalists = finalists

    def _next_rungs(self, knob: Knob, others: dict[str, Any]) -> list[Experiment]:
        """The knob's first values, and after them any untried neighbour of the best so far."""
        others = shortening(self.experiment) | others
        rungs = [on_validation(self.experiment, **others | {knob.name: value}) for value in knob.ladder]
        wanted = [rung for rung, value in zip(rungs, knob.ladder, strict=True) if value in knob.first]
        return [rung for rung in wanted if rung not in self.trials] or self.untried_beside_best(rungs)

    def best_of(self, trials: Sequence[Experiment]) -> Experiment:
        return next(trial for trial in self._ranked() if trial in trials)

    def untried_beside_best(self, rungs: Sequence[Experiment]) -> list[Experiment]:
        best = rungs.index(self.best_of(rungs))
        return [rung for rung in rungs[max(best - 1, 0) : best + 2] if rung not in self.trials]

    def _ranked(self) -> list[Experiment]:
        first_seed = (trial for trial in self.trials if trial.seed == SEED)
        return sorted(first_seed, key=lambda trial: -self.trials[trial].accuracy)

    def _best_by_rate(self) -> list[Experiment]:
        """The best trial for each pair of batches and rate, best first. Nearer kin would be as unsteady."""
        best: dict[object, Experiment] = {}
        for trial in self._ranked():
            best.setdefault((trial.options.get("batches"), trial.options["lr"]), trial)
        return list(best.values())


def tune(searches: Sequence[Search], sweep: Sweep) -> Sequence[Search]:
    """Carry out the searches side by side, so that each round can use every worker."""
    rounds = [(search, search.rounds()) for search in searches]
    while wanted := [(search, trial) for search, upcoming in rounds for trial in next(upcoming, [])]:
        fresh = [(search, trial) for search, trial in wanted if trial not in search.trials]
        for (search, trial), run in zip(fresh, sweep([trial for _, trial in fresh]), strict=True):
            search.trials[trial] = run
    return searches


def tune_learning_rates(variants: Sequence[Experiment], sweep: Sweep) -> Sequence[Search]:
    """Give each variant of a method its own batches, unless it names them, and its own learning rate."""
    searches = []
    for variant in variants:
        inherited = dict(variant.settings)["lr"]
        batches = [BATCHES] if _draws_on_a_memory(variant) and "batches" not in variant.options else []
        rate = around("lr", sorted({*LR.ladder, inherited}), inherited)
        knobs = _fewer([*batches, rate], dict(variant.settings)) if _is_small(variant) else [*batches, rate]
        searches.append(Search(variant, knobs, final=False))
    return tune(searches, sweep)

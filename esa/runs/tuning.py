"""Settings that a user has tuned. The stored trials are their only record, so editing a method retires them too."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal

from esa.data.catalog import BUILT_IN, entry
from esa.runs import recipes, search, store
from esa.runs.experiment import Experiment
from esa.runs.sweep import sweep

Where = Literal["here", "elsewhere", "nowhere"]


def tune(experiment: Experiment, workers: int = 1, scheduler: str | None = None) -> Experiment:
    """Give a method the search that every baseline got, on validation. Returns the experiment with what won.

    Its own options stay as they are. The trials are stored, so a second call takes a moment, and the
    table notebooks use the result by themselves.
    """
    chosen = _choose(experiment, partial(sweep, workers=workers, scheduler=scheduler))
    return experiment.with_options(**chosen)


def _choose(experiment: Experiment, runs_of: search.Sweep) -> dict[str, Any]:
    knobs = search.knobs_of(experiment)
    return search.tune([search.Search(experiment, knobs)], runs_of)[0].chosen if knobs else {}


def _in_usual_setting(experiment: Experiment) -> Experiment:
    return Experiment(experiment.dataset, experiment.method, recipe=experiment.recipe)


def choices_for(experiment: Experiment) -> tuple[dict[str, Any], Where]:
    """What won the nearest finished search, and where that was. The book's winners are defaults already."""
    own = replace(experiment, seed=1, evaluate_on="test")
    usual = _in_usual_setting(own)
    in_the_book = own.dataset in BUILT_IN and recipes.tuned(own.recipe, own.dataset, own.method)
    if in_the_book and replace(own, options={}) == usual:
        return {}, "elsewhere" if own.options or entry(own.dataset).tuned_as else "here"
    with suppress(search.NothingToSearch):
        searched = {knob.name for knob in search.searchable(own)}
        others = {name: value for name, value in own.options.items() if name not in searched}
        here = [own, replace(own, options=others)]
        elsewhere = [] if in_the_book else [replace(usual, options=each.options) for each in here] + [usual]
        for each in dict.fromkeys(here + elsewhere):
            with suppress(store.NotStored):
                return _choose(each, store.stored), "here" if each in here else "elsewhere"
    return {}, "elsewhere" if in_the_book else "nowhere"


def with_choices(experiments: Sequence[Experiment]) -> list[Experiment]:
    """Each experiment with its tuned settings, under any options of its own."""
    choices = cache(choices_for)  # Seeds share a search.
    tuned = []
    for each in experiments:
        chosen, _ = choices(replace(each, seed=1))
        tuned.append(replace(each, options={**chosen, **each.options}) if chosen else each)
    return tuned

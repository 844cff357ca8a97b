"""Conditions under which the poster's figures may have been made. They explain, and choose nothing.

Most follow Rainbow Memory's code (github.com/clovaai/rainbow-memory), which the poster probably built on.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from esa.data.catalog import entry
from esa.engine.retrained import Retrained
from esa.methods import find_method
from esa.runs.experiment import Experiment, SplitKind
from esa.runs.record import Run
from esa.runs.search import Sweep, knobs_of
from esa.runs.variants import at_own_rates
from esa_book.studies.contest import POSTER_BASELINES

Change = Callable[[Experiment], Experiment]

SCORED_ONCE = ("icarl", "bic")  # That code too scores them only when the task is over.
# It has no DER++ or CLS-ER, and its iCaRL does not predict with the head.
WITH_A_FRESH_HEAD = ("ewc", "rwalk", "bic", "rm")
MNIST_TRAINING = {
    "lr": 0.05,
    "epochs": 5,
    "batch": 16,
    "schedule": "restarts",
    "weight_decay": 1e-4,
    "clip": 0.0,
    "augment": "crop-flip",
}
RM_AUGMENTATION = {"autoaugment": True, "cutmix": 0.5}
# With its authors' weight decay: the loss is a mean over the classes, so ours would swamp its gradient.
PUBLISHED_ICARL = {"targets": "sigmoid", "weight_decay": 1e-5}


def scored_each_epoch(experiment: Experiment) -> Experiment:
    if experiment.method in SCORED_ONCE or not hasattr(experiment.settings, "score_each_epoch"):
        return experiment
    return experiment.with_options(score_each_epoch=True, score_each_task=False)


def untuned(experiment: Experiment) -> Experiment:
    """A baseline with the recipe's settings and its own defaults, which draw batches as its authors do."""
    if experiment.method not in POSTER_BASELINES:
        return experiment
    start = experiment.untuned_settings
    values = dict(start) | {"batches": type(start).model_fields["batches"].default}
    return experiment.with_options(**{knob.name: values[knob.name] for knob in knobs_of(experiment)})


def with_a_fresh_head(experiment: Experiment) -> Experiment:
    return experiment.with_options(fresh_head=True) if experiment.method in WITH_A_FRESH_HEAD else experiment


def on_a_shuffled_split(experiment: Experiment) -> Experiment:
    return replace(experiment, order="shuffled") if experiment.split_kind is SplitKind.GENERATED else experiment


def has_its_network(experiment: Experiment) -> bool:
    """On digits, the quick recipe's MLP has the layers of that code's."""
    return experiment.recipe == "cpu" and entry(experiment.dataset).digits


def with_mnist_training(experiment: Experiment) -> Experiment:
    return experiment.with_options(**MNIST_TRAINING, **(RM_AUGMENTATION if experiment.method == "rm" else {}))


def with_halves(experiment: Experiment) -> Experiment:
    """Half of each batch from the memory, as ESA has it. Joint and GDumb train on what they stored alone."""
    stored_alone = issubclass(find_method(experiment.method), Retrained)
    return experiment if stored_alone else experiment.with_options(batches="halves")


def icarl_as_published(experiments: Sequence[Experiment], sweep: Sweep) -> Change:
    """The step to iCaRL's published loss, with the batches and rate that suit that loss on validation."""
    ours = {each.dataset: each for each in experiments if each.method == "icarl"}
    tuned = dict(at_own_rates([(name, each.with_options(**PUBLISHED_ICARL)) for name, each in ours.items()], sweep))
    return lambda each: replace(each, options=tuned[each.dataset].options) if each.method == "icarl" else each


STEPS: dict[str, Change] = {
    "Best epoch": scored_each_epoch,
    "Untuned baselines": untuned,
    "Fresh head": with_a_fresh_head,
    "Shuffled split": on_a_shuffled_split,
}


def climb(experiments: Sequence[Experiment], steps: Mapping[str, Change], sweep: Sweep) -> dict[str, list[Run]]:
    """The runs after each step, which is made on top of those before it."""
    runs = {}
    for title, change in steps.items():
        experiments = [change(each) for each in experiments]
        runs[title] = sweep(experiments)
    return runs


def on_digits(climbed: Mapping[str, Sequence[Run]], sweep: Sweep) -> dict[str, list[Run]]:
    """From the runs of `STEPS`: that code's own training, alone and with one more change."""
    start = [run.experiment for run in climbed["Fresh head"] if has_its_network(run.experiment)]
    trained = [with_mnist_training(each) for each in start]
    variants = {
        "Likely training": trained,
        "Likely training, shuffled split": [on_a_shuffled_split(each) for each in trained],
        "Likely training, halves for all": [with_halves(each) for each in trained],
    }
    return {title: sweep(experiments) for title, experiments in variants.items()}

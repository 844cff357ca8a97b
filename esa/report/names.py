"""One name for each method and setting, throughout the book."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from esa.data.catalog import entry
from esa.engine import from_file
from esa.methods import METHODS
from esa.runs.experiment import Experiment, SplitKind

METHOD_TITLES = {name: method.title or name for name, method in METHODS.items()}
SUBJECT = next(method.title for method in METHODS.values() if method.role == "subject")
"""The row that tables and plots point out."""


def options_title(options: Mapping[str, object]) -> str:
    return ", ".join(
        f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}" for name, value in options.items()
    )


def method_title(method: str) -> str:
    if not from_file.is_file(method):
        return METHOD_TITLES.get(method, method)
    declared = from_file.defined.get(method)
    return (declared and (declared.title or declared.name)) or Path(method).name


def is_offline(method: str) -> bool:
    """Whether it keeps all the data, as Joint does, and so stands outside the contest."""
    known = from_file.defined.get(method) or METHODS.get(method)
    return bool(known and known.offline)


def role_of(method: str) -> str:
    return METHODS[method].role if method in METHODS else ""


def method_titles(methods: Sequence[str]) -> list[str]:
    """Two methods of one title are told apart by their paths."""
    uses = Counter(map(method_title, set(methods)))
    return [
        method if uses[method_title(method)] > 1 and from_file.is_file(method) else method_title(method)
        for method in methods
    ]


def _describe(experiment: Experiment) -> dict[str, str]:
    generated = {}
    if experiment.split_kind is SplitKind.GENERATED:
        generated = {
            "tasks": f"{experiment.tasks} tasks",
            "overlap": f"overlap {experiment.overlap:g}",
            "imbalance": "natural counts" if experiment.imbalance is None else f"IF {experiment.imbalance:g}",
            "order": str(experiment.order),
        }
    return generated | {
        "protocol": experiment.protocol or "",
        "memory": f"K {experiment.memory}",
        "recipe": experiment.recipe,
        "evaluate_on": experiment.evaluate_on,
        "split": Path(experiment.split).name if experiment.split else "",
    }


def setting_titles(experiments: Sequence[Experiment]) -> list[str]:
    """For each experiment, its dataset and whatever sets it apart from the poster's setting."""
    usual = {each.dataset: _describe(each.usual()) for each in experiments}
    # Where overlaps are compared, the usual one is named too.
    generated = [each for each in experiments if each.split_kind is SplitKind.GENERATED]
    overlaps = {name: {each.overlap for each in generated if each.dataset == name} for name in usual}
    beside_protocols = any(each.protocol for each in experiments)
    titles = []
    for each in experiments:
        parts = [
            text
            for name, text in _describe(each).items()
            if text != usual[each.dataset][name] or (name == "overlap" and len(overlaps[each.dataset]) > 1)
        ]
        if each.split_kind is SplitKind.GENERATED and beside_protocols:
            parts.insert(0, "CIL-LT")
        title = entry(each.dataset).title
        namesakes = sum(entry(name).title == title for name in usual) > 1
        titles.append(", ".join([each.dataset if namesakes else title, *parts]))
    return titles

"""What to run: a dataset, its split, a method and a recipe."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from typing import Any, Literal

from esa.checks import Count, PositiveCount, checked
from esa.data.catalog import Default, Order, check_dataset, check_imbalance, check_overlap, entry
from esa.data.protocols import check_class_count, find_protocol
from esa.data.split import count_tasks
from esa.engine.from_file import is_file
from esa.engine.learner import Learner
from esa.engine.settings import overridden
from esa.methods import find_method, method_name
from esa.plumbing.files import PathLike
from esa.runs.recipes import RECIPES, carried_over, find_recipe, tuned

_SPLIT_MNIST = {"tasks": 5, "overlap": 0.0, "imbalance": None, "order": "novel-first", "split": None}


class SplitKind(Enum):
    GENERATED = "by the poster's rule, from the tasks, overlap, imbalance and order"
    IN_ORDER = "the recipe's own: every image, with the classes in order of name"
    FILE = "from a split file"
    PROTOCOL = "by a protocol of the literature"
    MONTHS = "the months of a real stream"


class Options(dict[str, Any]):
    """A dict that refuses changes, so that an experiment stays frozen and can be hashed."""

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("An experiment is frozen. dataclasses.replace makes a changed copy.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(item for item in self.items() if isinstance(item[1], Hashable)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Options, (dict(self),)


@dataclass(frozen=True)
class Experiment:
    """One run's settings, checked as it is made. Omitted ones become the poster's for that dataset.

    They are filled in at once, so `dataclasses.replace` keeps them. For another dataset, make a new experiment.
    """

    dataset: str = "cifar100"
    """mnist5k, mnist, cifar10, cifar100, zoolake, or the path of an .npz file or a folder of images."""
    method: str = "esa"
    """The method's name or its title in the tables, or the path of a Python file that defines one."""
    seed: int = 1
    """Decides the split and all randomness in training."""
    recipe: str = "cpu"
    """The network and schedule: cpu, deep, convnet, resnet, pretrained, pycil, split-mnist, or a Python file."""
    tasks: int | Default | None = "default"
    """The number of tasks."""
    overlap: float | Default | None = "default"
    """The share of the seen classes that returns in each task."""
    imbalance: float | Default | None = "default"
    """A task's largest class over its smallest; None keeps the natural counts."""
    order: Order | None = "novel-first"
    """Which classes take a task's largest counts."""
    memory: int | Default = "default"
    """K, the most images that a method may keep."""
    evaluate_on: Literal["test", "validation"] = "test"
    """With "validation", a tenth of the training images is held out and the test set is not used."""
    split: PathLike | None = None
    """A split file. With one, `tasks` is the file's, and overlap, imbalance and order are None."""
    options: Mapping[str, Any] = field(default_factory=Options)
    """Overrides of the recipe's and the method's settings, such as lr and epochs."""
    protocol: str | None = None
    """A protocol of the literature, such as b0-inc10. It replaces tasks, overlap, imbalance and order."""

    def __post_init__(self) -> None:
        def put(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        put("dataset", check_dataset(str(self.dataset)))
        put("method", method_name(str(self.method)))
        put("recipe", str(self.recipe))
        fixed = _SPLIT_MNIST if find_recipe(self.recipe).fixed_split else {}
        if self.split_kind is SplitKind.MONTHS:
            self._refuse_split_settings(f"The tasks of {self.dataset} are its months")
        if self.protocol is not None:
            self._refuse_split_settings(f"The protocol {self.protocol} makes its own split")
            if classes := entry(self.dataset).classes:
                check_class_count(self.protocol, classes)
            put("memory", find_protocol(self.protocol).memory if self.memory == "default" else self.memory)
        cleared = self.order is None  # As below: dataclasses.replace hands those Nones back.
        for name in ("tasks", "overlap", "imbalance", "memory"):
            if getattr(self, name) == "default" or (cleared and getattr(self, name) is None):
                put(name, fixed.get(name, getattr(entry(self.dataset), name)))
        put("order", "novel-first" if cleared else self.order)
        kinds = {"seed": Count, "tasks": PositiveCount, "memory": Count, "order": Order}
        for name, kind in (kinds | {"evaluate_on": Literal["test", "validation"]}).items():
            put(name, checked(name, getattr(self, name), kind))
        put("overlap", check_overlap(self.overlap))
        put("imbalance", check_imbalance(self.imbalance))
        put("split", None if self.split is None else os.fspath(self.split))
        put("options", checked("options", self.options or {}, dict[str, Any]))
        if "memory" in self.options:
            raise ValueError("memory is a setting of the experiment, not one of its options.")
        settings = self.settings
        for name, needs in settings.idle().items():
            if name in self.options and self.options[name] not in ((), []):
                raise ValueError(f"The option {name} would have no effect here. It needs {needs}.")
        put("options", Options({name: getattr(settings, name) for name in self.options}))

        if fixed and not entry(self.dataset).digits:
            raise ValueError(f"The recipe {self.recipe} is for mnist and mnist5k, not {self.dataset}.")
        for name, value in fixed.items():
            if getattr(self, name) != value:
                raise ValueError(f"The recipe {self.recipe} has a fixed split, so {name} must be {value}.")
        if self.split_kind not in (SplitKind.GENERATED, SplitKind.IN_ORDER):
            vars(self).update(overlap=None, imbalance=None, order=None)
        if self.split is not None or self.protocol is not None:
            put("tasks", None if self.split is None else count_tasks(self.split))

    @property
    def split_kind(self) -> SplitKind:
        """Where its split comes from."""
        if self.split is not None or self.protocol is not None:
            return SplitKind.FILE if self.protocol is None else SplitKind.PROTOCOL
        if entry(self.dataset).stream:
            return SplitKind.MONTHS
        fixed = self.recipe in RECIPES and RECIPES[self.recipe].fixed_split
        return SplitKind.IN_ORDER if fixed else SplitKind.GENERATED

    def _refuse_split_settings(self, reason: str) -> None:
        usual = self.usual()
        for name in ("tasks", "overlap", "imbalance", "order", "split"):
            if getattr(self, name) not in ("default", None, getattr(usual, name)):
                raise ValueError(f"{reason}, so it takes no {name}.")
        if find_recipe(self.recipe).fixed_split:
            raise ValueError(f"{reason}, and the recipe {self.recipe} has a fixed one.")

    @classmethod
    def restored(cls, values: Mapping[str, Any]) -> "Experiment":
        """From resolved fields, unchecked: the files that they name may be gone, and none of them is run."""
        experiment = object.__new__(cls)
        vars(experiment).update(values, options=Options(values.get("options", {})))
        return experiment

    def with_options(self, /, **options: Any) -> "Experiment":
        """A copy with these options as well, in place of any of the same name."""
        return replace(self, options={**self.options, **options})

    def usual(self) -> "Experiment":
        """The poster's setting for this dataset."""
        poster = {name: getattr(entry(self.dataset), name) for name in ("tasks", "overlap", "imbalance", "memory")}
        return self.restored({"dataset": self.dataset, **poster})

    @property
    def settings(self) -> Learner.Settings:
        """The method's defaults, overridden by the recipe, the tuned values and `options`, in that order."""
        return self._resolved(tuned(self.recipe, self.dataset, self.method))

    @property
    def untuned_settings(self) -> Learner.Settings:
        """Where a search starts."""
        return self._resolved({})

    def _resolved(self, chosen: Mapping[str, Any]) -> Learner.Settings:
        kind, recipe = find_method(self.method).Settings, find_recipe(self.recipe)
        given = {} if recipe.fixed_split else carried_over(self.dataset, self.method)
        given |= recipe.options(self.dataset, self.method, int(self.memory)) | dict(chosen)
        if self.protocol is not None:
            given["per_class"] = find_protocol(self.protocol).per_class
        usable = {name: value for name, value in given.items() if name in kind.model_fields}
        return kind.parse(overridden(usable, self.options) | {"memory": self.memory})

    @property
    def files(self) -> list[str]:
        """The user's Python files that decide this run."""
        named = self.method, self.recipe, getattr(self.settings, "network", "")
        return [name for name in named if isinstance(name, str) and is_file(name)]

    def as_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __str__(self) -> str:
        plain = self.usual().as_dict() | {"method": self.method, "seed": self.seed}
        plain |= _SPLIT_MNIST if self.split_kind is SplitKind.IN_ORDER else {}
        changed = {name: value for name, value in self.as_dict().items() if value != plain[name]}
        if self.split_kind is not SplitKind.GENERATED:
            changed = {name: value for name, value in changed.items() if value is not None}
        changed |= changed.pop("options", {})
        details = "".join(f", {name} {value}" for name, value in changed.items())
        return f"{self.method} on {self.dataset}, seed {self.seed}{details}"

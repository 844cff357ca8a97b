"""The interface that every method implements, gradient-trained or not."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor, nn
from torch.nn import functional as F

from esa.checks import Count, added, explain, unknown
from esa.data.catalog import ByRecipe, Entry
from esa.data.dataset import Images
from esa.engine.state import State, count_bytes, load_state, save_state
from esa.hardware import pick_device
from esa.plumbing.files import PathLike
from esa.plumbing.statefile import Damaged
from esa.streams import seeded


def as_tensor(images: Images) -> Tensor:
    """Pixels as a learner takes them: count × channels × height × width, uint8."""
    return torch.from_numpy(images.pixels).permute(0, 3, 1, 2)


def _holds_a_learner(path: PathLike) -> bool:
    try:
        return "class" in load_state(path)
    except Damaged:
        return False


def _brightest(images: Tensor) -> int:
    return 1 if images.is_floating_point() else 255


@dataclass(frozen=True)
class Task:
    """Images (count × channels × height × width, uint8) and a class name for each."""

    images: Tensor
    labels: Sequence[str]

    @classmethod
    def of(cls, images: Images) -> "Task":
        return cls(as_tensor(images), images.labels.tolist())


@dataclass(frozen=True)
class Setup:
    """What a method may look at to say what it needs of a recipe."""

    data: Entry
    memory: int
    options: Mapping[str, Any]
    """What the recipe gives every method on this dataset."""

    def for_nearest_memory(self, by_memory: Mapping[int, Any]) -> Any:
        """Authors publish settings for a few memory sizes. Another size takes the nearest one's."""
        return by_memory[min(by_memory, key=lambda size: abs(size - self.memory))]


class Learner(ABC):
    """Learns from one task at a time. It sees that task and what it kept, nothing else."""

    class Settings(BaseModel):
        model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

        memory: Count = 200
        """K, the most images that may be kept."""
        per_class: Count = added(0)
        """Unless 0, the memory grows with the classes: by this many images for each, up to K."""
        align_objects: bool = added(False)
        """For image files of one object on a plain background: crop to it, and turn its long axis upright."""
        image_side: Annotated[int, Field(ge=16, le=512)] | Literal[0] = added(0)
        """The pixels along each side at which image files are read; 0 for the usual number."""

        def in_task(self, task: int) -> Self:
            """The settings that hold in that task, counted from 1."""
            return self

        def idle(self) -> dict[str, str]:
            """The settings that have no effect beside the others, each with what it needs."""
            return {}

        @classmethod
        def parse(cls, values: Mapping[str, Any]) -> Self:
            for name in values:
                if name not in cls.model_fields:
                    raise unknown("option", name, cls.model_fields)
            try:
                return cls(**values)
            except ValidationError as error:
                name = str(error.errors()[0]["loc"][0])
                raise explain(name, values[name], error) from None

    name: ClassVar[str] = ""
    """What an experiment calls a method of the package. It is not inherited, nor are the next five."""
    title: ClassVar[str] = ""
    """Its row in a table."""
    citation: ClassVar[str] = ""
    """Who published it, and when."""
    look: ClassVar[tuple[str, str]] = ("#555555", "+")
    """Its colour and marker in plots."""
    role: ClassVar[Literal["", "reference", "subject"]] = ""
    """Tables measure each row's distance from the reference, and point out the subject."""
    bookmarks: ClassVar[bool] = False
    """Whether it can resume within a task, from the file that a run gives it as `bookmark_file`."""
    search: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """Its own settings to choose on validation, each with its values in order. The loop's are searched anyway."""
    revision: ClassVar[int] = 1
    """Raise it when the method computes something else. That retires its stored runs, and its subclasses'."""
    offline: ClassVar[bool] = False
    """Whether the method keeps all data and is scored only after the last task."""
    keeps: ClassVar[tuple[str, ...]] = ("classes", "image_shape", "counts")
    """The attributes that last from task to task. Each subclass lists only its own."""

    bookmark_file: Path | None = None

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        for own in {"name", "title", "citation", "look", "role", "bookmarks", "in_recipes"} - vars(cls).keys():
            setattr(cls, own, vars(Learner)[own])

    @staticmethod
    def in_recipes(setup: Setup) -> ByRecipe:
        """The options that it needs, by recipe, or under "all". Like tuned settings, they are not inherited."""
        return {}

    def __init__(self, settings: Settings, seed: int = 1, device: torch.device | None = None) -> None:
        self.settings, self.seed, self.device = settings, seed, device or pick_device()
        self.classes: list[str] = []
        self.image_shape: list[int] = []
        self.counts = torch.zeros(0, 0, dtype=torch.long)
        """Samples per task (rows) and class (columns), the current task included."""
        self.on_progress: Callable[[float], None] = lambda share: None
        self.on_epoch: Callable[[], None] = lambda: None

    def learn(self, task: Task) -> None:
        """Learn from the next task. Each task is seeded afresh, so a resumed run repeats a straight one."""
        if not len(task.labels) or len(task.labels) != len(task.images):
            raise ValueError(f"A task has {len(task.images)} images and {len(task.labels)} labels.")
        self.image_shape = self.image_shape or list(task.images.shape[1:])
        if task.images.dtype != torch.uint8 or list(task.images.shape[1:]) != self.image_shape:
            raise ValueError(f"A task's images should be uint8, each of shape {self.image_shape}.")
        labels = self.count_in(task.labels)
        with self._settings_of_the_task(), seeded(self.seed, "task", len(self.counts)):
            self.update(task.images, labels)

    def count_in(self, names: Sequence[str]) -> Tensor:
        """Add a task with these labels to `classes` and `counts`, and give their positions in `classes`."""
        novel = sorted(set(names) - set(self.classes))
        self.classes = self.classes + novel
        columns = {name: column for column, name in enumerate(self.classes)}
        labels = torch.tensor([columns[name] for name in names])
        counts = labels.bincount(minlength=len(self.classes))
        self.counts = torch.cat([F.pad(self.counts, (0, len(novel))), counts[None]])
        return labels

    @contextmanager
    def _settings_of_the_task(self) -> Iterator[None]:
        """Every hook reads the settings, so what differs from task to task is put there."""
        given = self.settings
        own = given.in_task(len(self.counts))
        if given.per_class:
            limit = min(given.memory, int(self.counts.sum(0).clamp_max(given.per_class).sum()))
            own = own.model_copy(update={"memory": limit})
        self.settings = own
        yield
        if own is not given:
            self.settings = given

    @abstractmethod
    def update(self, images: Tensor, labels: Tensor) -> None:
        """Learn from a task whose labels are positions in `classes`."""

    @abstractmethod
    def scores(self, images: Tensor) -> Tensor:
        """Images × `classes`, on the CPU. The highest score is the prediction."""

    def predict(self, images: Tensor) -> list[str]:
        """A class name for each image. They may be uint8, or from 0 to 1 as `Split.torch_dataset` gives them."""
        if self.settings.align_objects:
            raise ValueError("This learner needs aligned pixels. Pass those to scores, or use esa.Classifier.")
        if list(images.shape[1:]) != self.image_shape or images.min() < 0 or images.max() > _brightest(images):
            raise ValueError(f"Give images of shape {self.image_shape} each, as uint8 or from 0 to 1.")
        pixels = (images * 255).round().byte() if images.is_floating_point() else images.byte()
        return [self.classes[column] for column in self.scores(pixels.cpu()).argmax(1)]

    def other_scores(self, images: Tensor) -> dict[str, Tensor]:
        """Other ways to score the images, by name. A run records their accuracy after the last task."""
        return {}

    def diagnostics(self) -> dict[str, Any]:
        """Plain values for the run's record."""
        return {}

    def seconds_saved(self) -> float:
        """Processor time that caches have spared this learner. A run adds it to its own."""
        return 0.0

    @classmethod
    def stem_revision(cls, settings: Any) -> int:
        """The revision of the stem that these settings use. It is part of a run's key."""
        return 1

    def classes_after(self, tasks: int) -> int:
        """How many classes the first `tasks` tasks held. They are the first entries of `classes`."""
        return int(self.counts[:tasks].any(0).sum())

    def _kept(self) -> list[str]:
        return [name for cls in reversed(type(self).__mro__) for name in vars(cls).get("keeps", ())]

    def state(self) -> State:
        """All that the learner keeps, as tensors and plain values."""
        values = {name: getattr(self, name) for name in self._kept()} if self.classes else {}
        return {name: v.state_dict() if isinstance(v, nn.Module) else v for name, v in values.items()}

    def save(self, path: PathLike) -> None:
        """Write its settings and state into one safetensors file, for `esa.load_learner`."""
        if Path(path).is_file() and Path(path).stat().st_size and not _holds_a_learner(path):
            raise FileExistsError(f"{path} holds something else than a learner, so it was left as it is.")
        settings = self.settings.model_dump()
        save_state({"class": type(self).__name__, "settings": settings, "learner": self.state()}, path)

    def load_state(self, state: State) -> None:
        if not state:
            return
        for name in Learner.keeps:
            setattr(self, name, state[name])
        with seeded("overwritten below"):
            self.rebuild()
        for name in self._kept():
            if isinstance(module := getattr(self, name, None), nn.Module):
                module.load_state_dict(state[name])
            else:
                setattr(self, name, state[name])

    def rebuild(self) -> None:  # noqa: B027 - a learner without modules has nothing to do
        """Create the kept modules at the size that `counts` implies, for `load_state` to fill."""

    def kept_bytes(self) -> int:
        return count_bytes(self.state())

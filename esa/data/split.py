"""A split: which training images each task holds. It saves to, and loads from, plain CSV."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from esa.checks import unknown
from esa.data.dataset import Dataset, Images, fingerprint
from esa.data.for_torch import TorchDataset, Transform
from esa.images.names import class_name, spellings
from esa.plumbing.csvfile import csv_bytes, read_csv, whole_number
from esa.plumbing.editable import write_outputs
from esa.plumbing.files import PathLike, check_format, version_of

FORMAT = 1


def count_table(members: pd.DataFrame) -> pd.DataFrame:
    """Images per task (rows) and class (columns): classes in order of arrival, the larger first."""
    counts = pd.crosstab(members["task"], members["class"])
    first = (counts > 0).idxmax().to_dict()
    return counts[sorted(first, key=lambda name: (first[name], -counts[name][first[name]], name))]


class Split:
    """The tasks of one experiment. `split[0]` holds the images of the first task."""

    def __init__(self, data: Dataset, rows: Iterable[Sequence[int]]) -> None:
        self.data = data
        # In order of content, so that training never depends on where a row stood in a file.
        tasks = (np.array(task, dtype=int) for task in rows)
        self.rows = [task[np.lexsort((data.train.labels[task], data.train.ids[task]))] for task in tasks]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Images:
        return self.data.train[self.rows[index]]

    def __iter__(self) -> Iterator[Images]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<split of {self.data.name}: {len(self)} tasks, {len(self.members):,} images>"

    @cached_property
    def members(self) -> pd.DataFrame:
        """A row per image: its task (from 1), class, id, and row number in this copy of the dataset."""
        rows, train = np.concatenate(self.rows), self.data.train
        tasks = np.repeat(np.arange(1, len(self) + 1), [len(task) for task in self.rows])
        table = {"task": tasks, "class": train.labels[rows], "image_id": train.ids[rows], "row": rows}
        return pd.DataFrame(table).sort_values(["task", "class", "image_id"], ignore_index=True)

    @property
    def counts(self) -> pd.DataFrame:
        """Images per task (rows) and class name (columns)."""
        return count_table(self.members)

    @cached_property
    def classes(self) -> list[str]:
        """The class names in order of arrival, and within a task by name. A class's number is its place here."""
        return list(dict.fromkeys(self.members["class"]))

    def torch_dataset(self, task: int, transform: Transform | None = None) -> TorchDataset:
        """A task's images for a DataLoader: channels × height × width from 0 to 1, and the class's number.

        `task` counts from 0, as in `split[0]`. `transform` is given each image as that tensor.
        """
        return TorchDataset(self[task], self.classes, transform)

    def torch_test_set(self, task: int = -1, transform: Transform | None = None) -> TorchDataset:
        """Likewise, the test images of the classes that have come by that task: by default, the last."""
        met, test = self.members["task"] <= range(1, len(self) + 1)[task], self.data.test
        return TorchDataset(
            test[np.isin(test.labels, self.members["class"][met].unique())], self.classes, transform
        )

    @cached_property
    def fingerprint(self) -> str:
        return members_fingerprint(self.members[["task", "class", "image_id"]].itertuples(index=False))

    def within(self, data: Dataset) -> "Split":
        """The same tasks, less the images that `data` does not train on."""
        unused = _rows_by_image(data)
        tasks = [zip(task.labels.tolist(), task.ids.tolist(), strict=True) for task in self]
        return Split(data, ([unused[image].pop(0) for image in task if unused[image]] for task in tasks))

    def save(self, path: PathLike, rows: bool = False) -> None:
        """Write the split as CSV. `rows` adds each image's row number (from 0) in your copy of the data."""
        write_outputs({Path(path): self.as_csv(rows)})

    def as_csv(self, rows: bool = False) -> bytes:
        if rows and self.data.whole:
            raise ValueError("A validation copy has its own row numbers. Save it without rows.")
        table = self.members if rows else self.members.drop(columns="row")
        return csv_bytes(table.assign(format=FORMAT), for_excel=False)


def members_fingerprint(members: Iterable[Sequence[object]]) -> str:
    return fingerprint(f"{task} {image} {name}" for task, name, image in members)


def read_members(path: PathLike) -> dict[int, tuple[int, str, str]]:
    """The task, class and image id on each line of a split file."""
    members = {}
    for line, cells in read_csv(path, ("task", "class", "image_id")):
        check_format(path, whole_number(path, line, "format", cells.get("format") or "1"), FORMAT)
        members[line] = whole_number(path, line, "task", cells["task"]), cells["class"], cells["image_id"].lower()
    tasks = sorted({task for task, _, _ in members.values()})
    if not tasks:
        raise ValueError(f"{path} lists no images.")
    if tasks != list(range(1, len(tasks) + 1)):
        raise ValueError(f"{path} has the tasks {tasks}. Number them 1, 2, 3 … without gaps.")
    return members


def count_tasks(path: PathLike) -> int | None:
    """None if the file cannot be read yet. Loading it will say why."""
    return _count_tasks(Path(path).absolute(), version_of(Path(path)))


@lru_cache(maxsize=8)
def _count_tasks(path: Path, _version: object) -> int | None:
    try:
        return max(task for task, _, _ in read_members(path).values())
    except (OSError, ValueError):
        return None


def _rows_by_image(data: Dataset) -> dict[tuple[str, str], list[int]]:
    """The rows of each class name and image id: a list, because CIFAR-100 holds some images twice."""
    rows: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row, key in enumerate(zip(data.train.labels.tolist(), data.train.ids.tolist(), strict=True)):
        rows[key].append(row)
    return rows


def load_split(path: PathLike, data: Dataset) -> Split:
    """Read a split file, and find its images in `data` by their content."""
    members = read_members(path)
    wanted = {image for _, _, image in members.values()}
    readings = chain([data], (read() for read in data.former))
    data = next((each for each in readings if wanted <= set(each.train.ids.tolist())), data)
    unused = _rows_by_image(data)
    tasks: dict[int, list[int]] = defaultdict(list)
    spelled = spellings(data.train.sizes)
    for line, (task, typed, image) in members.items():
        where = f"{path}, line {line}"
        name = typed if typed in data.train.sizes else spelled.get(class_name(typed), typed)
        if name not in data.train.sizes:
            raise ValueError(f"{where}: {unknown('class', name, data.classes)}")
        if (name, image) not in unused:
            raise ValueError(f"{where}: {data.name} has no training image {image!r} of class {name!r}.")
        if not unused[name, image]:
            raise ValueError(f"{where}: image {image} is used twice.")
        tasks[task].append(unused[name, image].pop(0))
    return Split(data, (tasks[task] for task in sorted(tasks)))

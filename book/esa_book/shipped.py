"""The splits behind the book's tables: one compressed CSV per dataset, with a column per split."""

from collections.abc import Mapping

import pandas as pd

from esa.checks import unknown
from esa.data.split import Split
from esa.plumbing.files import SHIPPED, PathLike, atomic, check_format

FORMAT = 1
FOLDER = SHIPPED / "splits"


def split_name(overlap: float, imbalance: float, order: str, seed: int) -> str:
    return f"overlap{overlap:g}_if{imbalance:g}_{order}_seed{seed}"


def write_splits(splits: Mapping[str, Split], path: PathLike) -> None:
    """A row per image that any split uses. A split's column holds the image's task, or 0."""
    columns = {}
    for name, split in splits.items():
        members = split.members.assign(copy=split.members.groupby(["class", "image_id"]).cumcount())
        columns[name] = members.set_index(["class", "image_id", "copy"])["task"]
    table = pd.DataFrame(columns).fillna(0).astype(int).sort_index().droplevel("copy")
    with atomic(path) as scratch:
        table.assign(format=FORMAT).to_csv(scratch, compression="xz", lineterminator="\n")


def read_splits(path: PathLike) -> pd.DataFrame:
    table = pd.read_csv(path, dtype={"class": str}, keep_default_na=False, index_col=["class", "image_id"])
    check_format(path, int(table.pop("format").max()), FORMAT)
    return table


def shipped_splits(dataset: str) -> pd.DataFrame:
    """The task of each image (rows) in each of the book's splits (columns). It needs no dataset."""
    files = {path.name.removesuffix(".csv.xz"): path for path in FOLDER.glob("*.csv.xz")}
    if dataset not in files:
        raise unknown("dataset with shipped splits", dataset, files)
    return read_splits(files[dataset])


def members_of(splits: pd.DataFrame, name: str) -> pd.DataFrame:
    """One split as the rows of a split file: task, class and image id."""
    tasks = splits[name]
    members = tasks[tasks > 0].rename("task").reset_index()
    return members[["task", "class", "image_id"]].sort_values(["task", "class", "image_id"], ignore_index=True)

"""Real image files, month by month, to try the `esa` command on."""

import random
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import esa
from esa.data.dataset import Images
from esa.plumbing.files import data_folder

Files = Sequence[tuple[Path, str]]
"""Each with its label."""
ESA = [sys.executable, "-m", "esa.classifier.cli"]
GROCERY_MONTHS = 5


@dataclass(frozen=True)
class Stream:
    months: Sequence[Files]
    test: Files
    validation: Files = ()


def zoolake() -> Stream:
    def files(images: Images) -> Files:
        assert images.files is not None
        return list(zip(images.files, images.labels.tolist(), strict=True))

    data = esa.load_dataset("zoolake")
    return Stream([files(month) for month in esa.make_split(data)], files(data.test))


def grocery() -> Stream:
    """It has no dates. Half of the classes come first and the rest later, and each is dealt over its months."""
    if not (root := data_folder() / "grocery").is_dir():
        raise SystemExit(f"Copy the folder dataset of github.com/marcusklasson/GroceryStoreDataset to {root}.")
    train, test, validation = (
        [(path, path.parent.name) for path in sorted((root / part).rglob("*.jpg"))]
        for part in ("train", "test", "val")
    )
    draws = random.Random(1)
    arrivals = {name: draws.choice([0, 0, 0, 1, 2, 3]) for name in sorted({name for _, name in train})}
    dealt = [(draws.randrange(arrivals[file[1]], GROCERY_MONTHS), file) for file in train]
    return Stream(
        [[file for at, file in dealt if at == month] for month in range(GROCERY_MONTHS)], test, validation
    )


def write_folder(files: Files, folder: Path) -> Path:
    for file, label in files:
        (folder / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / label)
    return folder


def command(*arguments: object) -> str:
    return subprocess.check_output([*ESA, *map(str, arguments)], text=True)

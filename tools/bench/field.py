"""The `esa` command with its default model, timed from the start of its process to the end."""

import os
import random
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from PIL import Image

import esa
from tools.bench.timing import seconds
from tools.field_data import ESA, Files, grocery, write_folder, zoolake

ALIGNED = ["--options", "align_objects=true"]
SAMPLED = 1500, 1000  # Of the larger datasets, to learn and to label. The peer takes a sixth of a second for each.
FOR_THE_CORES, MANY = 4000, 100_000
NARROW = ["--backbone", "patches", "--options", "filters=8"]  # It leaves the rest of the cost in view.


class Result(NamedTuple):
    accuracy: float
    seconds: float


def run(*arguments: object, cores: int = 1) -> str:
    environment = os.environ | {"OMP_NUM_THREADS": str(cores)}
    return subprocess.check_output(list(map(str, arguments)), env=environment, stderr=subprocess.DEVNULL, text=True)


def timed(*arguments: object) -> tuple[str, float]:
    """What a process prints, and its processor time on one core."""
    started = os.times()
    printed, ended = run(*arguments), os.times()
    return printed, ended.children_user + ended.children_system - started.children_user - started.children_system


def _drawn(files: Files, count: int) -> Files:
    return random.Random(1).sample(files, count)


def _write_cifar(folder: Path, count: int, ways: Sequence[Image.Transpose | None] = (None,)) -> Path:
    """`count` of its training images at random, all turned in the first of these ways, and then in the next."""
    images = esa.load_dataset("cifar100").train
    rows = random.Random(1).sample(range(len(images)), len(images))
    for index, (way, row) in zip(range(count), product(ways, rows), strict=False):
        (place := folder / images.labels[row]).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(images.pixels[row])
        (picture if way is None else picture.transpose(way)).save(place / f"{index}.png")
    return folder


def against_the_peer(folder: Path) -> Iterator[tuple[str, list[Result]]]:
    """Each learns all the training images at once, and labels the test images."""
    shop, lake, cifar = grocery(), zoolake(), _write_cifar(folder / "cifar", sum(SAMPLED))
    objects = _drawn([(path, path.parent.name) for path in sorted(cifar.glob("*/*"))], sum(SAMPLED))
    for name, train, test, options in (
        ("Grocery", list(chain(*shop.months)), shop.test, []),
        ("ZooLake", _drawn(list(chain(*lake.months)), SAMPLED[0]), _drawn(lake.test, SAMPLED[1]), ALIGNED),
        ("CIFAR-100", objects[: SAMPLED[0]], objects[SAMPLED[0] :], []),
    ):
        folders = write_folder(train, folder / name / "learned"), write_folder(test, folder / name / "labelled")
        learning = timed(*ESA, "learn", model := folder / f"{name}.esa", folders[0], "--new", *options)[1]
        report, labelling = timed(*ESA, "evaluate", model, folders[1])
        printed, seconds = timed(sys.executable, Path(__file__).with_name("dino_peer.py"), *folders)
        yield (
            name,
            [
                Result(float(re.findall(r"[\d.]+", report)[0]), learning + labelling),
                Result(float(printed), seconds),
            ],
        )


def on_one_core_and_two(folder: Path) -> Iterator[tuple[str, float, float]]:
    months = zoolake().months
    first, later = (
        write_folder(files, folder / name)
        for name, files in (("first", months[0]), ("later", _drawn(list(chain(*months[1:])), FOR_THE_CORES)))
    )
    run(*ESA, "learn", model := folder / "cores.esa", first, "--new", *ALIGNED)
    for name, *more in (("learn", "--dry-run"), ("predict",)):
        one, two = (seconds(partial(run, *ESA, name, model, later, *more, cores=cores)) for cores in (1, 2))
        yield f"`esa {name}` on {FOR_THE_CORES:,} small files", one, two


def learning_many(folder: Path) -> tuple[float, float]:
    """The seconds, and the file's megabytes."""
    images = _write_cifar(folder / "many", MANY, (None, Image.Transpose.FLIP_LEFT_RIGHT))
    return timed(*ESA, "learn", model := folder / "many.esa", images, "--new")[1], model.stat().st_size / 1e6


def every_command(folder: Path, size: int, choices: Sequence[str] = ()) -> dict[str, float]:
    """The seconds of each, on a model that has learned `size` images, and with as many new ones."""
    ways, model = Image.Transpose, folder / "model.esa"
    old = _write_cifar(folder / "old", size, (None, ways.FLIP_LEFT_RIGHT))
    new = _write_cifar(folder / "new", size, (ways.ROTATE_90, ways.ROTATE_270))
    one, other = sorted(old.iterdir())[:2]

    def timing(name: str, *arguments: object) -> dict[str, float]:
        return {f"esa {name}": timed(*ESA, name, model, *arguments)[1]}

    taken = timing("learn", old, "--new", *choices) | timing("predict", new) | timing("evaluate", new)
    taken |= timing("review", new, "--output", folder / "review.html") | timing("count", new)
    for file in list(one.iterdir()):
        file.rename(other / file.name)
    taken |= timing("correct", old) | timing("rename", other.name, "another") | timing("drop", "another")
    taken |= timing("undo") | timing("info") | timing("export", folder / "model.onnx")
    return taken | {
        "esa --version": timed(*ESA, "--version")[1],
        "import torch": timed(sys.executable, "-c", "import torch")[1],
    }

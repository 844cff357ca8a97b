"""Print the benchmark's table. It needs MNIST, CIFAR-100, ZooLake and Grocery."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

import esa
from esa.methods import find_method
from esa.runs.train import make_run, split_for
from tools.bench import arithmetic, bare_derpp, field, growth
from tools.bench.timing import race, ratio, seconds
from tools.notebooks import NOTEBOOKS

Rows = Iterator[tuple[str, str, str]]


def overhead(_: Path) -> Rows:
    experiment = esa.Experiment("mnist", "derpp", recipe="split-mnist")
    split = split_for(experiment, esa.load_dataset("mnist"))
    tasks = [esa.Task.of(images) for images in split]
    plain = [(task.images, torch.tensor([int(name) for name in task.labels])) for task in tasks]

    def engine() -> None:
        learner = find_method("derpp")(experiment.settings)
        for task in tasks:
            learner.learn(task)

    yield "DER++ on Split-MNIST, against a bare loop", race(engine, partial(bare_derpp.train, plain)), "1.15×"


def experts(_: Path) -> Rows:
    ours, other = (partial(make_run, esa.Experiment("cifar100", method)) for method in ("esa", "er"))
    yield "ESA against ER, ten tasks of CIFAR-100", race(ours, other), "1.2×"


def deep(_: Path) -> Rows:
    ours, peak = arithmetic.deep_training(), arithmetic.matrix_product()
    yield (
        "The deep recipe in float32, against a large matrix product",
        ratio(ours, peak, "GFLOP/s"),
        "at least 0.7×",
    )


def deep_runs(_: Path) -> Rows:
    for method in ("esa", "bic"):
        run = esa.run(esa.Experiment("cifar100", method, recipe="deep"), recompute=True)
        precision = "bfloat16" if run.made_with["bfloat16"] else "float32"
        accuracies = f"for an A of {run.accuracy:.1f} (stored: {run.shipped_accuracy:.1f})"
        yield (
            f"A deep run of {find_method(method).title} on CIFAR-100, in {precision}",
            f"{run.processor_seconds / 60:.1f} core-minutes, {accuracies}",
            "20 in bfloat16",
        )


def workers(_: Path) -> Rows:
    experiments = [esa.Experiment("mnist", "esa", seed) for seed in range(8)]
    two, one = (seconds(partial(esa.sweep, experiments, recompute=True, workers=count)) for count in (2, 1))
    yield "Two workers against one, eight MNIST runs", ratio(two, one), "below 1×"


def scaling(folder: Path) -> Rows:
    for method, name, tasks, per_class, aim in (
        ("esa", "ESA, ten times the samples", 5, 5000, "10×"),
        ("er", "ER, ten times the tasks", 50, 500, "about 10×"),
        ("esa", "ESA, ten times the tasks", 50, 500, "ER's, plus its experts"),
    ):
        base, larger = growth.cost(folder, method, 5, 500), growth.cost(folder, method, tasks, per_class)
        yield f"{name}: time", ratio(larger[0], base[0]), aim
        yield f"{name}: peak memory", ratio(larger[1], base[1], "MB"), "10×"


def folders(folder: Path) -> Rows:
    for name, usual, tenfold in (
        ("80,000 images against 8,000", (8_000, 10, 1), (80_000, 10, 1)),
        ("3,000 classes against 300, of 10 images each", (3_000, 300, 1), (30_000, 3_000, 1)),
        ("120 months against 12, of 200 images each", (2_400, 10, 12), (24_000, 10, 120)),
    ):
        base, larger = growth.learning_cost(folder, *usual), growth.learning_cost(folder, *tenfold)
        yield f"Learning {name}: time", ratio(larger[0], base[0]), "10×"
        yield f"Learning {name}: peak memory", ratio(larger[1], base[1], "MB"), "10×"


def peer(folder: Path) -> Rows:
    for name, (ours, theirs) in field.against_the_peer(folder):
        yield (
            f"{name}: accuracy, against the peer's",
            f"{ours.accuracy:.1f}% against {theirs.accuracy:.1f}%",
            "higher",
        )
        yield f"{name}: the peer's time against ours", ratio(theirs.seconds, ours.seconds), "at least 5×"


def cores(folder: Path) -> Rows:
    for name, one, two in field.on_one_core_and_two(folder):
        yield f"{name}: one core against two", ratio(one, two), "at least 1.7×"


def commands(folder: Path) -> Rows:
    few, many = (
        field.every_command(folder / "few", 100),
        field.every_command(folder / "more", field.MANY, field.NARROW),
    )
    for name, taken in few.items():
        yield f"`{name}`: 100 images, and 100,000 with a narrow stem", f"{taken:.1f} and {many[name]:,.1f} s", "–"


def many(folder: Path) -> Rows:
    yield (
        "`esa learn`: 100,000 images with the default",
        "{:,.0f} s, for a file of {:.0f} MB".format(*field.learning_many(folder)),
        "–",
    )


def table(folder: Path) -> Rows:
    command = [sys.executable, "-m", "papermill", str(NOTEBOOKS / "table3.ipynb"), str(folder / "out.ipynb")]
    for what, parameters, aim in (
        ("overlap 0.5", ["-p", "overlap", "0.5"], "15 s"),
        ("all three overlaps", [], "–"),
    ):
        taken = seconds(partial(subprocess.run, command + parameters, check=True, capture_output=True))
        yield f"Table 3 from stored runs, {what}: the whole papermill call", f"{taken:.1f} s", aim


if __name__ == "__main__":
    in_order = overhead, experts, deep, deep_runs, workers, scaling, folders, peer, cores, commands, many, table
    parts = {part.__name__: part for part in in_order}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(ESA_RESULTS=scratch, ESA_CACHE=scratch, ESA_DEVICE="cpu")
        print("| Measurement | Result | Aim: at most, unless stated |\n|---|---|---|")
        for name in chosen:
            for row in parts[name](Path(scratch)):
                print("|", " | ".join(row), "|", flush=True)

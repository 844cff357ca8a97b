"""Time and memory of one run on synthetic images, as the tasks or the samples grow."""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import torch
from PIL import Image

import esa
from esa.runs.train import make_run

CLASSES_PER_TASK, TESTED_PER_CLASS = 2, 50


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def _write_dataset(path: Path, tasks: int, per_class: int) -> None:
    generator, arrays = np.random.default_rng(0), {}
    for part, size in (("train", per_class), ("test", TESTED_PER_CLASS)):
        arrays[f"y_{part}"] = labels = np.repeat(np.arange(CLASSES_PER_TASK * tasks), size)
        arrays[f"x_{part}"] = generator.integers(256, size=(len(labels), 28, 28), dtype=np.uint8)
    np.savez(path, allow_pickle=False, **arrays)


def _run(warm_up: esa.Experiment, experiment: esa.Experiment) -> tuple[float, float]:
    torch.set_num_threads(1)
    make_run(warm_up)  # Lazy imports and first allocations are no part of the growth.
    started = time.process_time()
    make_run(experiment)
    return time.process_time() - started, _peak_megabytes()


def cost(folder: Path, method: str, tasks: int, per_class: int) -> tuple[float, float]:
    """The processor seconds of a run, and the peak megabytes of a fresh process that makes it."""
    small, large = folder / "small.npz", folder / "large.npz"
    _write_dataset(small, 2, 50)
    _write_dataset(large, tasks, per_class)
    options = {"network": "mlp", "epochs": 5, "batch": 128}
    experiment = esa.Experiment(str(large), method, tasks=tasks, options=options)
    return _in_fresh_process(_run, replace(experiment, dataset=str(small), tasks=2), experiment)


def _learn(root: Path) -> tuple[float, float]:
    torch.set_num_threads(1)
    started = time.process_time()
    esa.Classifier("slda", options={"filters": 16}).save(file := root / "model.esa")
    for month in sorted(root.glob("month *")):
        model = esa.Classifier.load(file)
        model.learn(month)
        model.save(file)
    return time.process_time() - started, _peak_megabytes()


def learning_cost(folder: Path, images: int, classes: int = 10, months: int = 1) -> tuple[float, float]:
    """The same for a model that is loaded, taught and saved each month. A narrow stem leaves the rest in view."""
    generator, root = np.random.default_rng(images), folder / f"{images} {classes} {months}"
    names = ["".join(generator.choice(list(ascii_lowercase), 12)) for _ in range(classes)]
    for index in range(images):
        path = root / f"month {index * months // images}" / names[index % classes] / f"{index}.bmp"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(path)
    return _in_fresh_process(_learn, root)


def _in_fresh_process(job: Callable[..., tuple[float, float]], *arguments: object) -> tuple[float, float]:
    # A forked or spawned child would start from this process's peak.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(job, *arguments).result()

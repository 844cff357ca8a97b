"""Small datasets and learners that the tests share."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

from esa import Classifier, Experiment
from esa.data.dataset import Dataset, Images, draw
from esa.engine.loop import Trained
from esa.methods import METHODS
from esa.runs import contract

ROOT = Path(__file__).parents[1]
BOOK = ROOT / "_build" / "html"
FIXTURES = ROOT / "tests" / "fixtures"
TRAINED = [name for name, method in METHODS.items() if issubclass(method, Trained)]
ABLATED = [
    {"power": 0.0},
    *({"head": head} for head in ("single", "reinitialised", "concatenated")),
    *({"balance": balance} for balance in ("none", "constant", "sampling", "logit-adjustment")),
]
NAMES = ["007", "NA", "=1+1", "a, b", "émeu", "fox"]


def toy_arrays(per_class=30):
    """Six classes of noise with one brighter row. Hashes stand in for a generator, so every NumPy agrees."""
    arrays = {"classes": np.array(NAMES)}
    for part, size in (("train", per_class), ("test", 10)):
        labels = np.repeat(np.arange(6), size)
        noise = b"".join(draw(part, index) for index in range(2 * len(labels)))
        pixels = np.frombuffer(noise, np.uint8).reshape(-1, 8, 8) // 2
        pixels[np.arange(len(labels)), labels] += 50
        arrays |= {f"x_{part}": pixels, f"y_{part}": labels}
    return arrays


@cache
def sized(*sizes):
    """A dataset with those class sizes, whose pixels only tell the images apart."""
    labels = np.repeat([f"c{index:03}" for index in range(len(sizes))], sizes)
    images = Images.of(np.arange(len(labels), dtype="<u4").view(np.uint8).reshape(-1, 2, 2), labels)
    return Dataset("sized", images, images)


def usable(method, **options):
    return {name: value for name, value in options.items() if name in METHODS[method].Settings.model_fields}


def toy_experiment(dataset, method="esa", options=(), **fields):
    quick = usable(method, network="mlp", epochs=2, batch=16, filters=8) | dict(options)
    return Experiment(dataset, method, **{"tasks": 3, "memory": 12} | fields, options=quick)


def learner(method, memory=20, seed=1, **options):
    return contract.maker(METHODS[method], **usable(method, mixed_precision=False) | options)(memory, seed)


def final_scores(method, **options):
    return contract.scores_after(learner(method, **options), contract.toy_stream())


def write_images(folder, sizes, seed=0):
    """A folder per class. The classes' names end in a digit from 0 to 7, which decides the bright row."""
    task = contract.toy_task({name[-1]: size for name, size in sizes.items()}, seed)
    names = {name[-1]: name for name in sizes}
    for index, (image, digit) in enumerate(zip(task.images, task.labels, strict=True)):
        (folder / names[digit]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0].numpy()).save(folder / names[digit] / f"{index}.png")
    return folder


def small_classifier(method="slda", **given):
    return Classifier(method, memory=20, options=usable(method, filters=4, epochs=4, batch=16, lr=0.01), **given)


def run_notebook(name, folder, **parameters):
    given = [str(part) for key, value in parameters.items() for part in ("-p", key, value)]
    command = [sys.executable, "-m", "papermill", ROOT / f"notebooks/{name}.ipynb", folder / "out.ipynb", *given]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=folder)


def with_red_and_green_swapped():
    """A colour profile under which a file's red shows as green."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"_XYZ").replace(b"gXYZ", b"rXYZ").replace(b"_XYZ", b"gXYZ")


def write_awkward(folder, kind):
    """Images whose pixels depend on the release that reads them. Fixtures name them, so they must not change."""
    arrays = toy_arrays(6)
    for index, (pixels, label) in enumerate(zip(arrays["x_train"][:12], arrays["y_train"], strict=False)):
        (place := folder / f"class{label}").mkdir(parents=True, exist_ok=True)
        if kind == "tall":
            Image.fromarray(2 * pixels.clip(0, 127).repeat(25, 0).repeat(5, 1)).save(place / f"{index}.png")
        elif kind == "deep":
            Image.fromarray(pixels.astype(np.uint16) * (16 if index else 40)).save(place / f"{index}.png")
        else:
            colour = Image.fromarray(np.dstack([pixels, pixels // 4, pixels.T]))
            colour.save(place / f"{index}.png", icc_profile=with_red_and_green_swapped())
    return folder


def write_large_arrays(path):
    arrays = toy_arrays(4)
    np.savez(path, **arrays | {name: arrays[name].repeat(25, 1).repeat(5, 2) for name in ("x_train", "x_test")})
    return path

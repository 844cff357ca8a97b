"""How many images a second the default model learns and labels, beside decoding them alone."""

import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from PIL import Image

import esa
from esa.images.pictures import SIDE, read_all
from esa.plumbing.files import data_folder

PLANKTON, PHOTOGRAPHS = 2000, 200


def months(folder: Path) -> Iterator[tuple[str, Path, bool]]:
    """A title, a folder of classes, and whether to align its images."""
    esa.load_dataset("zoolake")  # Downloads it, if need be.
    files = sorted((data_folder() / "zoolake").rglob("SPC-*.jpeg"))
    for index, file in enumerate(files[:: len(files) // PLANKTON][:PLANKTON]):
        (place := folder / "plankton" / f"class {index % 10}").mkdir(parents=True, exist_ok=True)
        shutil.copy(file, place)
    yield "Plankton", folder / "plankton", True

    for index, pixels in enumerate(esa.load_dataset("cifar100").test.pixels[:PHOTOGRAPHS]):
        (place := folder / "photographs" / f"class {index % 10}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize((4000, 3000), Image.Resampling.NEAREST).save(place / f"{index}.jpg")
    yield "JPEGs of 12 megapixels", folder / "photographs", False


def per_second(month: Path, aligned: bool, cores: int) -> dict[str, float]:
    files, model = sorted(month.glob("*/*")), esa.Classifier(options={"align_objects": aligned})
    jobs: dict[str, Callable[[], object]] = {
        "decoding alone": lambda: read_all(files, SIDE, aligned=aligned),
        "learning": lambda: model.learn(month),
        "predicting": lambda: model.predict(month),
    }
    torch.set_num_threads(cores)
    rates = {}
    for name, job in jobs.items():
        started = time.perf_counter()
        job()
        rates[name] = len(files) / (time.perf_counter() - started)
    torch.set_num_threads(1)
    return rates

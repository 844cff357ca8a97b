"""Learn CIFAR-100 from ten monthly folders, each in a process of its own, and compare with the book's run."""

import os
import resource
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from PIL import Image

import esa
from esa.data.csvfile import write_csv
from esa.data.dataset import Images
from esa.files import SHIPPED
from esa.runs.train import split_for
from tools.notebooks import execute

EDGES = [0, 0.2, 0.4, 0.6, 0.8, 1]


def write_folder(images: Images, folder: Path) -> str:
    for index, (pixels, label) in enumerate(zip(images.pixels, images.labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / label / f"{index}.png")
    return str(folder)


def calibration(predictions: pd.DataFrame) -> pd.DataFrame:
    bands = predictions.groupby(pd.cut(predictions["confidence"], EDGES), observed=True)
    rows = [
        (f"{low} to {high}", len(band), 100 * band["confidence"].mean(), 100 * band["right"].mean())
        for low, high, (_, band) in zip(EDGES, EDGES[1:], bands, strict=False)
    ]
    return pd.DataFrame(rows, columns=["Confidence", "Images", "Mean confidence (%)", "Right (%)"]).round(1)


def main(folder: Path) -> None:
    experiment = esa.Experiment("cifar100", esa.Classifier().method)
    book, data = esa.run(experiment), esa.load_dataset("cifar100")
    split, model, output = split_for(experiment, data), folder / "model.esa", folder / "labels.csv"
    for index in range(len(split)):
        month = write_folder(split[index], folder / "month")
        execute("learn", parameters={"images": month, "model": str(model)})
        shutil.rmtree(month)
    test = write_folder(data.test, folder / "test")
    execute("predict", parameters={"images": test, "model": str(model), "output": str(output)})

    predictions = pd.read_csv(output)
    predictions["right"] = predictions["label"] == [Path(path).parent.name for path in predictions["path"]]
    accuracy, usage = 100 * predictions["right"].mean(), resource.getrusage(resource.RUSAGE_CHILDREN)
    summary = {
        "Accuracy from the folders": f"{accuracy:.1f}%",
        "Accuracy of the book's run on that split": f"{book.accuracy:.1f}%",
        "Processor time for all eleven calls": f"{(usage.ru_utime + usage.ru_stime) / 60:.0f} minutes",
        "Peak memory": f"{usage.ru_maxrss / (1e9 if sys.platform == 'darwin' else 1e6):.1f} GB",
        "Model file": f"{model.stat().st_size / 1e6:.0f} MB",
    }
    write_csv(pd.DataFrame(summary.items(), columns=["Measurement", "Result"]), SHIPPED / "months.csv")
    write_csv(calibration(predictions), SHIPPED / "calibration.csv")
    if abs(accuracy - book.accuracy) > 1:
        raise SystemExit(f"The folders give {accuracy:.2f}, over a point from the book's {book.accuracy:.2f}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ESA_CACHE"] = str(Path(scratch, "cache"))
        main(Path(scratch))

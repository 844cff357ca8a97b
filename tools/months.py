"""Learn ZooLake with the `esa` command, each month in a process of its own, and compare with the book's run."""

import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from torch import Tensor

import esa
from esa.classifier.judge import Judge
from esa.data.dataset import Images
from esa.engine.stemmed import Stemmed
from esa.images.pictures import SIDE, read_all
from esa.plumbing.csvfile import write_csv
from esa.plumbing.files import SHIPPED
from esa_book.studies.lake import DEFAULT_MODEL
from tools.sheets import write_sheet

EDGES = [0, 0.5, 0.7, 0.9, 0.99, 1]


def command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "esa.classifier.cli", *map(str, arguments), "--strict"], check=True)


def write_folder(images: Images, folder: Path) -> Path:
    assert images.files is not None
    for file, label in zip(images.files, images.labels, strict=True):
        (folder / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / label)
    return folder


def strangeness(model: Path, pixels: Tensor, labels: np.ndarray) -> dict[str, float]:
    """How well the model tells the classes that it has yet to meet from those that it knows."""
    knowledge = esa.Classifier.load(model)._knowledge
    if (known := np.isin(labels, knowledge.learner.classes)).all():
        return {}
    assert isinstance(knowledge.learner, Stemmed)
    knowledge.learner.caches_features = True
    strange = Judge(knowledge.learner)(pixels)[1].numpy()
    flagged = strange > knowledge.unfamiliar_above
    auroc = mannwhitneyu(strange[~known], strange[known]).statistic / (known.sum() * (~known).sum())
    return {"auroc": auroc, "known": flagged[known].mean(), "unmet": flagged[~known].mean()}


def calibration(predictions: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (f"{band.left:g} to {band.right:g}", len(each), 100 * each["confidence"].mean(), 100 * each["right"].mean())
        for band, each in predictions.groupby(
            pd.cut(predictions["confidence"], pd.IntervalIndex.from_breaks(EDGES))
        )
        if isinstance(band, pd.Interval)
    ]
    return pd.DataFrame(rows, columns=["Confidence", "Images", "Mean confidence (%)", "Right (%)"]).round(1)


def write_examples(predictions: pd.DataFrame) -> None:
    """Drawn at random, right or wrong: four familiar images with different labels, and an unfamiliar one."""
    drawn = predictions.sample(frac=1, random_state=1)
    familiar = drawn[~drawn["unfamiliar"]].drop_duplicates("label").head(4)
    titled = [(f"{row.label}\n{row.confidence:.0%}", Path(str(row.path))) for row in familiar.itertuples()]
    write_sheet("labelled.jpg", [*titled, ("unfamiliar\n", Path(drawn["path"][drawn["unfamiliar"]].iloc[0]))])


def main(folder: Path) -> None:
    book, data = esa.run(DEFAULT_MODEL), esa.load_dataset("zoolake")
    assert data.test.files is not None
    pixels = Tensor(read_all(data.test.files, SIDE, aligned=True)).byte().permute(0, 3, 1, 2)
    model, output, after_each = folder / "model.esa", folder / "labels.csv", []
    for month in esa.make_split(data):
        start = [] if model.exists() else ["--new", "--options", "align_objects=true"]
        command("learn", model, write_folder(month, folder / "month"), *start)
        shutil.rmtree(folder / "month")
        after_each.append(strangeness(model, pixels, data.test.labels))
    command("predict", model, write_folder(data.test, folder / "test"), "--output", output)

    predictions = pd.read_csv(output)
    truth = predictions["path"].map(lambda path: Path(path).parent.name)
    predictions["right"] = predictions["label"] == truth
    accuracy, recall = 100 * predictions["right"].mean(), 100 * predictions["right"].groupby(truth).mean().mean()
    strange, usage = pd.DataFrame(after_each).dropna(), resource.getrusage(resource.RUSAGE_CHILDREN)
    summary = {
        "Accuracy, and that of the book's run": f"{accuracy:.1f}% and {book.accuracy:.1f}%",
        "Mean recall, and that of the book's run": f"{recall:.1f}% and {book.mean_recall:.1f}%",
        "Flagged as unfamiliar, of known classes": f"{strange['known'].mean():.1%}",
        "Flagged as unfamiliar, of classes still to come": f"{strange['unmet'].mean():.1%}",
        "AUROC, and its range over the months": "{:.2f} ({:.2f} to {:.2f})".format(
            *strange["auroc"].agg(["mean", "min", "max"])
        ),
        "Processor time for all 24 calls": f"{(usage.ru_utime + usage.ru_stime) / 60:.0f} minutes",
        "Peak memory": f"{usage.ru_maxrss / (1e9 if sys.platform == 'darwin' else 1e6):.1f} GB",
        "Model file": f"{model.stat().st_size / 1e6:.0f} MB",
    }
    write_csv(pd.DataFrame(summary.items(), columns=["Measurement", "Result"]), SHIPPED / "months.csv")
    write_csv(calibration(predictions), SHIPPED / "calibration.csv")
    write_examples(predictions)
    if abs(accuracy - book.accuracy) > 1:
        raise SystemExit(f"The command gives {accuracy:.2f}, over a point from the book's {book.accuracy:.2f}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

"""Learn real streams with the `esa` command, each month in a process of its own, and check its own figures."""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch
from scipy.stats import mannwhitneyu
from torch import Tensor

import esa
from esa.classifier.features import encoded
from esa.classifier.trials import Accuracy
from esa.images.pictures import read_all
from esa.plumbing.csvfile import write_csv
from esa.plumbing.files import SHIPPED
from esa_book.studies.lake import DEFAULT_MODEL
from tools.field_data import Files, Stream, command, grocery, write_folder, zoolake

EDGES = [0, 0.5, 0.7, 0.9, 0.99, 1]


class Job(NamedTuple):
    title: str
    stream: Callable[[], Stream]
    choices: Sequence[str] = ()
    names_validation: bool = True


JOBS = {
    "zoolake": Job("ZooLake", zoolake, ["--options", "align_objects=true"], names_validation=False),
    "grocery-alone": Job("Grocery", grocery, names_validation=False),
    "grocery": Job("Grocery, val named", grocery),
    "grocery-pretrained": Job("The same, pretrained", grocery, ["--backbone", "pretrained"]),
}


def features_of(model: esa.Classifier, files: Files) -> Tensor:
    pixels = read_all((path for path, _ in files), model._reading.side, aligned=model._reading.aligned)
    return encoded(model._learner, torch.from_numpy(pixels).permute(0, 3, 1, 2))


def on_unmet_classes(model: esa.Classifier, features: Tensor, labels: pd.Series) -> dict[str, float | None]:
    """How well the model tells the classes that it has yet to meet from those that it knows."""
    if (known := labels.isin(model.classes).to_numpy()).all():
        return {}
    judge, calibration = model._knowledge.judge(), model._knowledge.calibration
    flagged = pd.Series(calibration.unfamiliar(judge, verdicts := judge(features)).numpy())
    misfit = judge.strangeness(verdicts)[:, 0].numpy()
    return {
        "auroc": mannwhitneyu(misfit[~known], misfit[known]).statistic / (known.sum() * (~known).sum()),
        "caught": flagged[~known].groupby(labels).mean().mean(),
        "expected": calibration.catches,
    }


def replay(job: Job, model: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The test images' predictions after the last month, and a row for each month before the last class came."""
    stream, folder, after_each, features = job.stream(), model.parent, [], None
    named = ["--evaluate-on", write_folder(stream.validation, folder / "val")] * job.names_validation
    for month in stream.months:
        start = [] if model.exists() else ["--new", *job.choices]
        command("learn", model, write_folder(month, folder / "month"), *start, *named, "--strict")
        shutil.rmtree(folder / "month")
        loaded = esa.Classifier.load(model)
        features = features_of(loaded, stream.test) if features is None else features
        after_each.append(on_unmet_classes(loaded, features, pd.Series([label for _, label in stream.test])))
    command(
        "predict", model, write_folder(stream.test, folder / "test"), "--output", folder / "labels.csv", "--strict"
    )
    predictions = pd.read_csv(folder / "labels.csv")
    predictions["truth"] = predictions["path"].map(lambda path: Path(path).parent.name)
    return predictions.assign(right=predictions["label"] == predictions["truth"]), pd.DataFrame(after_each)


def summary(predictions: pd.DataFrame, months: pd.DataFrame, model: Path) -> dict[str, str]:
    return {
        "Accuracy (%)": f"{float(Accuracy.of(predictions)):.1f}",
        "Its 95% interval": "{:.1f} to {:.1f}".format(*Accuracy.of(predictions).interval),
        "Mean recall (%)": f"{100 * predictions.groupby('truth')['right'].mean().mean():.1f}",
        "Mean confidence (%)": f"{100 * predictions['confidence'].mean():.1f}",
        "Known images flagged (%)": f"{100 * predictions['unfamiliar'].mean():.1f}",
        "New classes' images flagged (%)": f"{100 * months['caught'].mean():.0f}",
        "The model's estimate of that (%)": f"{100 * months['expected'].mean():.0f}",
        "AUROC": f"{months['auroc'].mean():.2f}",
        "Model file (MB)": f"{model.stat().st_size / 1e6:.0f}",
    }


def calibration(predictions: pd.DataFrame) -> dict[str, str]:
    bands = predictions.groupby(pd.cut(predictions["confidence"], pd.IntervalIndex.from_breaks(EDGES)))
    return {
        f"{band.left:g} to {band.right:g}": "{:.0%} → {:.0%} of {:,}".format(
            *each[["confidence", "right"]].mean(), len(each)
        )
        for band, each in bands
        if isinstance(band, pd.Interval)
    }


def write_column(name: str, heading: str, title: str, column: dict[str, str]) -> None:
    """The other jobs' columns stay, so that each can be run by itself."""
    file = SHIPPED / name
    old = pd.read_csv(file, index_col=0, dtype=str) if file.exists() else pd.DataFrame()
    table = old.reindex(list(column), columns=[job.title for job in JOBS.values()])
    table[title] = pd.Series(column)
    write_csv(table.rename_axis(heading).reset_index(), file, for_excel=False)


def main(job: Job, model: Path) -> None:
    predictions, months = replay(job, model)
    write_column("months.csv", "Measurement", job.title, summary(predictions, months, model))
    write_column("calibration.csv", "Confidence", job.title, calibration(predictions))
    if job.stream is zoolake:
        ours, books = float(Accuracy.of(predictions)), esa.run(DEFAULT_MODEL).accuracy
        if abs(ours - books) > 1:
            raise SystemExit(f"The command gives {ours:.2f}, over a point from the book's {books:.2f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as scratch:
            main(JOBS[name], Path(scratch, "model.esa"))

"""Bring results/ up to date: train what is missing or retired, then delete the runs that nothing asks for."""

import argparse
import json
import os
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd

import esa
from esa.plumbing.csvfile import write_csv
from esa.plumbing.files import SHIPPED, atomic
from esa.runs.experiment import SplitKind
from esa.runs.recipes import TUNED_FILE, tuned_settings
from esa.runs.search import Search, knobs_of, tune
from esa.runs.store import SHIPPED_RUNS
from esa.runs.train import split_for
from esa_book import shipped
from esa_book.studies import additions, lake
from esa_book.studies.contest import DATASETS, RIVALS, TUNED
from esa_book.studies.guard import GUARDED
from tools import notebooks, sheets

WITHOUT_RUNS_OF_THEIR_OWN = ("quickstart", "splits", "method", "own_loop", "learn", "predict")


def write_tuned(workers: int) -> None:
    wanted = [esa.Experiment(dataset, method) for dataset, method in product(DATASETS, TUNED)]
    wanted += [esa.Experiment("zoolake", method) for method in TUNED if method not in RIVALS]
    wanted += [esa.Experiment("cifar100", method, recipe="pretrained") for method in additions.PRETRAINED]
    wanted += [esa.Experiment("zoolake", method, recipe="pretrained") for method in lake.PRETRAINED.values()]
    write_choices(tune([Search(each, knobs_of(each)) for each in wanted], partial(esa.sweep, workers=workers)))


def write_choices(searches: Sequence[Search]) -> None:
    chosen = json.loads(TUNED_FILE.read_text())
    for search in searches:
        each = search.experiment
        chosen.setdefault(each.recipe, {}).setdefault(each.dataset, {})[each.method] = search.chosen
    if chosen != json.loads(TUNED_FILE.read_text()):
        with atomic(TUNED_FILE) as scratch:
            scratch.write_text(json.dumps(chosen, indent=1) + "\n")
    tuned_settings.cache_clear()


def write_splits() -> None:
    """Ship the split of every stored run that was scored on a test set."""
    used: dict[str, dict[str, esa.Experiment]] = {}
    for path in SHIPPED_RUNS.glob("cpu/*.json"):
        each = esa.Run.load(path).experiment
        if each.evaluate_on == "test" and each.split_kind is SplitKind.GENERATED:
            name = shipped.split_name(
                float(each.overlap or 0), float(each.imbalance or 0), str(each.order), each.seed
            )
            used.setdefault(each.dataset, {})[name] = each
    for dataset, experiments in used.items():
        data = esa.load_dataset(dataset)
        splits = {name: split_for(experiments[name], data) for name in sorted(experiments)}
        shipped.write_splits(splits, shipped.FOLDER / f"{dataset}.csv.xz")


def write_lake() -> None:
    """What the book shows of ZooLake itself."""
    images = esa.load_dataset("zoolake").train
    counts = pd.crosstab(images.labels, images.months.astype(str), rownames=["class"])
    write_csv(counts.reset_index(), lake.COUNTS)
    sheets.write_classes(images)


def write_costs(used: dict[str, set[Path]]) -> None:
    rows = []
    for name, paths in used.items():
        runs = [esa.Run.load(path) for path in paths]
        seconds = [run.processor_seconds for run in runs if run.made_with["device"] == "cpu"]
        rows.append((name, len(seconds), round(sum(seconds) / 3600, 2), len(runs) - len(seconds)))
    columns = ["Notebook", "Runs on a processor", "Their core-hours", "Runs on a GPU"]
    write_csv(pd.DataFrame(rows, columns=columns), SHIPPED / "costs.csv")


def take_log(log: Path) -> set[Path]:
    """The runs that were asked for since the last call."""
    paths = {SHIPPED_RUNS / line for line in log.read_text().splitlines()}
    log.unlink()
    return paths


def main(workers: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "asked for")
        os.environ.update(ESA_RESULTS=str(SHIPPED_RUNS), ESA_RUN_LOG=str(log))
        notebooks.write_parameters()
        write_lake()
        write_tuned(workers)
        esa.sweep(GUARDED, workers=workers)
        tuning, used = take_log(log), {}
        for name in notebooks.names():
            if name not in WITHOUT_RUNS_OF_THEIR_OWN:
                notebooks.execute(name, parameters={"workers": workers})
                used[name] = take_log(log)
    wanted = tuning.union(*used.values())
    write_costs(used | {"The whole book": wanted})
    of_make_deep = set(SHIPPED_RUNS.glob("deep/*.json"))  # It trains them ahead of their pages.
    for path in set(SHIPPED_RUNS.glob("*/*.json")) - wanted - of_make_deep:
        print(f"Retired {path.name}")
        path.unlink()
    write_splits()
    print("results/ is up to date. To show it in the book, run: make notebooks")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1)
    main(parser.parse_args().workers)

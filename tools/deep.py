"""Tune and train the `deep` recipe's runs. What is stored already is skipped, so processes can share the parts."""

import argparse
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import esa
from esa.runs.search import Sweep, tune
from esa.runs.store import SHIPPED_RUNS
from esa.runs.variants import ablate
from esa_book.studies import deep, tandem
from tools.results import write_choices

ABLATIONS, BY_HEART, CIFAR_LT, TANDEM, TO_THE_MARK = "ablations", "by-heart", "cifar-lt", "tandem", "to-the-mark"
PARTS = (*deep.WIDENED, ABLATIONS, BY_HEART, TANDEM, CIFAR_LT, TO_THE_MARK)
DATASETS = ("cifar10", "cifar100")


def train_first_pass(column: esa.Experiment, wanted: Collection[str], sweep: Sweep) -> None:
    first = column == deep.COLUMNS[0]
    methods = [name for name in (deep.SEARCHED if first else deep.SEARCHED_ON_CIFAR10) if name in wanted]
    searches = tune([deep.search_of(column.dataset, method) for method in methods], sweep)
    write_choices(searches)
    checked = [each for each in searches if first and each.experiment.method in deep.CHECKED_AT_FULL_LENGTH]
    sweep([trial for search in checked for trial in deep.at_full_length(search).values()])
    sweep([replace(column, method=method, seed=seed) for method in methods for seed in deep.SEEDS])
    if first and "esa" in methods:
        ablate(deep.ABLATIONS, [column], deep.SEEDS, sweep)


def train_second_pass(dataset: str, parts: Sequence[str], sweep: Sweep) -> None:
    methods = [name for name in parts if name in deep.WIDENED and deep.columns_of(dataset, name)]
    sweep([run for search in deep.widened(dataset, methods, sweep) for run in deep.tested(search)])
    if ABLATIONS in parts:
        deep.widened_ablations(dataset, sweep)
    if BY_HEART in parts and dataset == "cifar10":
        deep.with_and_without_augmentation(sweep)


def train_tandem(sweep: Sweep) -> None:
    write_choices(tune([tandem.search_of(dataset) for dataset in ("cifar100", "cifar10")], sweep))
    for column in deep.COLUMNS:
        tandem.at_size(max(tandem.FILTERS), column, sweep)
    for megabytes in tandem.FILTERS:
        tandem.at_size(megabytes, deep.COLUMNS[0], sweep)
    tandem.without_mixing(sweep)
    for column in deep.COLUMNS:
        tandem.aided_joint(column, sweep)
    for megabytes in tandem.REPLAY_SIZES:
        tandem.best_replay(megabytes, sweep)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--dataset", choices=DATASETS, help="only this one, for the methods and ESA's ablations")
    parser.add_argument("--workers", type=int, default=1)
    given = parser.parse_args()
    if others := set(given.parts) - set(PARTS):
        parser.error(f"{', '.join(sorted(others))} is not among {', '.join(PARTS)}")
    os.environ["ESA_RESULTS"] = str(SHIPPED_RUNS)
    parts, on_workers = given.parts or PARTS, partial(esa.sweep, workers=given.workers)
    for dataset in [given.dataset] if given.dataset else DATASETS:
        for column in (each for each in deep.COLUMNS if each.dataset == dataset):
            train_first_pass(column, parts, on_workers)
        train_second_pass(dataset, parts, on_workers)
    if TANDEM in parts:
        train_tandem(on_workers)
    if CIFAR_LT in parts:
        esa.run(deep.CIFAR_LT)
    if TO_THE_MARK in parts:
        on_workers(deep.TO_THE_MARK)

"""What the README and the manual print must be what the product gives."""

import re

import numpy as np

import esa
from esa.report import tables
from esa.runs import store
from esa.runs.identity import identify
from tests.toys import ROOT


def headline():
    experiments = [
        esa.Experiment(dataset, method, seed)
        for dataset in ("mnist", "cifar10", "cifar100")
        for method in ("joint", "er_balanced", "icarl", "esa")
        for seed in (1, 2, 3)
    ]
    table = tables.summary([store.find_shipped(identify(each)) for each in experiments])
    rows = [["", *table.columns], ["---"] * 4, *table.itertuples()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def test_the_readmes_table_is_the_stored_runs():
    assert headline() in (ROOT / "README.md").read_text("utf-8")


def test_the_manuals_snippet_finds_a_splits_images_without_esa(toy_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("cifar100.npz", **np.load(toy_file))
    split = esa.make_split(esa.load_dataset(toy_file), tasks=3)
    split.save("split.csv")
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "book/formats.md").read_text("utf-8"), re.S)[1], names)
    assert sorted(names["first_task"]) == sorted(split.rows[0])

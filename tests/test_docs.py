"""What the README and the manual print must be what the product gives."""

import re

import numpy as np

import esa
from esa.methods import METHODS
from esa.runs import store
from esa.runs.identity import identify
from esa_book.exhibits.headline import deep_headline, deep_headline_runs, headline, headline_experiments
from tests.toys import ROOT, write_images


def snippet(page):
    return re.search(r"```python\n(.*?)```", (ROOT / f"book/{page}.md").read_text("utf-8"), re.S)[1]


def run_snippet(page):
    names = {}
    exec(snippet(page), names)
    return names


def as_markdown(table):
    rows = [["", *table.columns], ["---"] * (1 + len(table.columns)), *table.itertuples()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def test_the_readmes_tables_are_the_stored_runs():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert as_markdown(deep_headline(deep_headline_runs())) in readme
    assert as_markdown(headline([store.find_shipped(identify(each)) for each in headline_experiments()])) in readme


def test_the_readmes_lines_train_a_head():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1], names)
    assert names["head"].new.grad.any() and names["loss"].isfinite()


def test_every_method_has_its_page():
    assert {page.stem for page in (ROOT / "book" / "methods").glob("*.md")} == set(METHODS)


def test_the_manuals_recipe_file_trains(toy_file, tmp_path):
    (tmp_path / "mine.py").write_text(snippet("recipes"))
    assert esa.run(esa.Experiment(toy_file, "icarl", recipe=tmp_path / "mine.py", tasks=2)).accuracy > 25


def test_the_manuals_snippet_finds_a_splits_images_without_esa(toy_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("cifar100.npz", **np.load(toy_file))
    split = esa.make_split(esa.load_dataset(toy_file), tasks=3)
    split.save("split.csv")
    names = run_snippet("formats")
    assert sorted(names["first_task"]) == sorted(split.rows[0])


def test_the_manuals_snippet_scores_another_frameworks_predictions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = run_snippet("other_frameworks")["run"]
    assert len(run.accuracy_by_task) == 5 and 70 < run.accuracy < 90


def test_the_manuals_snippet_learns_two_months(tmp_path, monkeypatch, offline_default):
    monkeypatch.chdir(tmp_path)
    for seed, (name, sizes) in enumerate({"2025-01": {"a0": 20}, "2025-02": {"b1": 20}, "new": {"b1": 2}}.items()):
        write_images(tmp_path / name, sizes, seed)
    assert run_snippet("own_images")["labels"]["label"].tolist() == ["b1", "b1"]

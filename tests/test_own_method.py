"""A researcher's own method: as a file, or trained elsewhere."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import esa
from esa.methods import find_method
from esa.report import compare, tables
from tests.toys import toy_experiment

MINE = "from esa.methods.er_balanced import BalancedReplay\n\nclass Mine(BalancedReplay):\n    pass\n"


@pytest.fixture
def mine(tmp_path, toy_file):
    (tmp_path / "mine.py").write_text(MINE)
    return replace(toy_experiment(toy_file, "er_balanced"), method=str(tmp_path / "mine.py"))


def test_a_file_method_stands_beside_the_others_from_workers_too(mine):
    mine = replace(mine, options={**mine.options, "batches": "halves"})  # Else Replay takes what it once chose.
    runs = esa.sweep([mine, replace(mine, method="er_balanced")], workers=2)
    assert runs[0].correct == runs[1].correct
    assert tables.summary(runs).index.tolist() == ["mine.py", "Replay"]


def test_editing_the_file_retires_its_runs_and_moving_it_does_not(mine, tmp_path):
    assert esa.run(mine).trained
    (tmp_path / "moved.py").write_text(MINE)
    assert not esa.run(replace(mine, method=str(tmp_path / "moved.py"))).trained
    (tmp_path / "mine.py").write_text(MINE.replace("pass", "scores = lambda s, x: -BalancedReplay.scores(s, x)"))
    edited = esa.run(mine)
    assert edited.trained and edited.accuracy < 100 / 6


def test_a_stored_run_opens_when_its_method_file_is_gone(mine, tmp_path):
    accuracy = esa.run(mine).accuracy
    (tmp_path / "mine.py").unlink()
    run = esa.Run.load(next(tmp_path.glob("runs/*/*.json")))
    assert (run.accuracy, run.experiment.method) == (accuracy, mine.method)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("from esa.methods.er import ER", "defines none"),
        (MINE + "class Other(BalancedReplay): pass", "Mine and Other"),
        ("import esa\nclass Half(esa.Learner):\n    def update(self, images, labels): pass", "lacks scores"),
    ],
)
def test_a_file_without_one_whole_method_is_refused(tmp_path, source, message):
    (tmp_path / "bad.py").write_text(source)
    with pytest.raises(ValueError, match=message):
        find_method(str(tmp_path / "bad.py"))


def test_the_public_contract_catches_a_method_that_keeps_too_much(tmp_path):
    (tmp_path / "greedy.py").write_text(MINE.replace("pass", "def remember(self): return self.pool.rows"))
    with pytest.raises(AssertionError, match="keeps 45 images at K = 0"):
        esa.check_method(tmp_path / "greedy.py")


def test_a_file_method_may_have_list_options_and_numbered_diagnostics(mine, tmp_path):
    body = """class Settings(BalancedReplay.Settings):
        steps: list[int] = []
    def diagnostics(self): return {"sizes": dict.fromkeys(range(12), 0)}"""
    (tmp_path / "mine.py").write_text(MINE.replace("pass", body))
    listed = replace(mine, options={**mine.options, "steps": [1, 2]})
    assert esa.run(listed).trained and not esa.run(listed).trained


def test_a_run_that_cannot_be_stored_costs_no_other_and_fails_the_contract(mine, tmp_path):
    (tmp_path / "mine.py").write_text(MINE.replace("pass", "def diagnostics(self): return {'n': self.counts}"))
    with pytest.raises(esa.SweepError, match="1 failed; 1 finished"):
        esa.sweep([mine, replace(mine, method="er_balanced")])
    with pytest.raises(AssertionError, match="a diagnostic is"):
        esa.check_method(mine.method)


@pytest.fixture
def filled(toy_file, tmp_path):
    """The exported template, with every answer right except for foxes in the last task."""
    esa.export_split(toy_experiment(toy_file), tmp_path)
    test = esa.load_dataset(toy_file).test
    table = pd.read_csv(tmp_path / "template.csv")
    table["label"] = table["image_id"].map(dict(zip(test.ids, test.labels, strict=True)))
    table.loc[(table["task"] == 3) & (table["label"] == "fox"), "label"] = "007"
    return table


def scored(table, toy_file, tmp_path, **how):
    table.to_csv(tmp_path / "answers.csv", index=False, **how)
    return esa.score_predictions(toy_experiment(toy_file), tmp_path / "answers.csv", "Mine")


def test_predictions_from_elsewhere_get_our_measures_and_pair_with_our_runs(filled, toy_file, tmp_path):
    run = scored(filled.rename(columns=str.upper), toy_file, tmp_path, sep=";", encoding="utf-8-sig")
    ours = esa.run(toy_experiment(toy_file))
    assert run.accuracy_by_task.round(1).tolist() == [100, 100, 83.3]
    assert (run.classes, run.train_counts) == (ours.classes, ours.train_counts)
    assert compare.paired([run], [ours]).mean == pytest.approx(run.accuracy - ours.accuracy)
    assert tables.details([run, ours])["Kept MB"].iloc[0] == "–"
    arrays = np.load(tmp_path / "images.npz")
    assert len(arrays["x_train"]) == sum(ours.train_counts) and "y_test" not in arrays


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.iloc[:-1], "no label after task 3 for 1 images"),
        (lambda table: table[table["task"] > 1], "no label after task 1"),
        (lambda table: table.assign(split="s0"), "made for the split"),
        (lambda table: table.replace("007", "7"), "class '7'"),
        (lambda table: pd.concat([table, table.assign(label="fox")]), "another label"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(filled, toy_file, tmp_path, spoil, message):
    with pytest.raises(ValueError, match=message):
        scored(spoil(filled), toy_file, tmp_path)

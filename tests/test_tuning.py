"""A user's method, from its search to a paper."""

import re
from dataclasses import replace

import pytest

import esa
from esa.report import figures, findings
from esa.runs.tuning import choices_for
from tests.test_notebooks import chapter
from tests.test_report import over_seeds

MINE = "from esa.methods.er import ER\n\nclass Mine(ER):\n    pass\n"
QUICK = {"network": "mlp", "epochs": 1}


def test_a_table_uses_what_the_search_chose_until_the_file_is_edited(toy_file, tmp_path):
    (file := tmp_path / "mine.py").write_text(MINE)
    page = chapter(dataset=str(toy_file), methods=str(file), overlap=0.5, options=QUICK)
    (mine,) = page.experiments()
    assert choices_for(mine) == ({}, "nowhere")

    tuned = esa.tune(mine)
    assert {"lr", "batches", "clip", "weight_decay"} <= set(tuned.options) and tuned.evaluate_on == "test"
    assert page.sweep([mine])[0].key == esa.run(tuned).key != esa.run(mine).key
    assert choices_for(mine)[1] == "here" and choices_for(replace(mine, memory=7))[1] == "elsewhere"
    (overridden,) = page.sweep([replace(mine, options=QUICK | {"lr": 0.0123})])
    assert overridden.identity["settings"] == tuned.settings.model_dump() | {"lr": 0.0123}

    file.write_text(MINE + "    revision = 2\n")
    assert choices_for(mine) == ({}, "nowhere")


def test_a_table_names_the_rows_that_were_not_tuned_for_it():
    def note(*experiments):
        return findings.untuned({each: choices_for(each)[1] for each in experiments})

    usual = [esa.Experiment("mnist", method) for method in ("er", "esa")]
    assert note(*usual) == ""
    assert note(*usual, *(replace(each, memory=70) for each in usual)).startswith("On MNIST, K 70, every row took")
    assert note(replace(usual[1], recipe="convnet")) == "On MNIST, convnet, ESA ran without tuning."
    three = [replace(each, memory=memory) for each in usual for memory in (70, 80, 90)]
    assert note(*three).startswith("In 3 columns (MNIST, K 70; MNIST, K 80; MNIST, K 90), every row took")


def test_a_frame_has_a_row_per_run_with_its_measures_and_settings():
    runs = over_seeds("esa", 30, 32) + over_seeds("esa", 35, options={"lr": 0.5})
    frame = esa.to_frame(runs)
    assert frame[["method", "seed", "accuracy"]].to_numpy().tolist() == [
        ["esa", 1, 30],
        ["esa", 2, 32],
        ["esa", 1, 35],
    ]
    assert frame.loc[2, ["lr", "overlap", "memory", "forgetting"]].tolist() == [0.5, 0.3, 2000, 55]


def test_any_two_methods_can_be_compared():
    runs = over_seeds("er", 30, 40, 50) + over_seeds("bic", 35, 46, 57) + over_seeds("esa", 1)
    table = esa.compare(runs, "bic", "er")
    assert table.loc["CIFAR-100"].round(2).tolist() == [6, 3.52, 8.48]
    assert table.attrs["verdict"] == "reproduced"
    with pytest.raises(ValueError, match="Did you mean 'bic'"):
        esa.compare(runs, "bick", "er")


def test_a_plot_is_saved_at_a_columns_width_and_stays_as_it_was(tmp_path):
    plot = figures.accuracy_by_task(over_seeds("esa", 30))
    figures.save(plot, tmp_path / "plot.pdf")
    figures.save(plot, tmp_path / "plot.svg", inches=4)
    assert re.search(rb"/MediaBox \[ 0 0 (\S+)", (tmp_path / "plot.pdf").read_bytes())[1] == b"234"
    assert 'width="288pt"' in (tmp_path / "plot.svg").read_text()
    assert plot.get_figwidth() == 5


def test_a_given_setting_is_not_searched(toy_file):
    given = QUICK | {"lr": 0.0123, "clip": 0.5, "weight_decay": 0.0}
    tuned = esa.tune(esa.Experiment(toy_file, "er", options=given))
    assert tuned.options.items() > given.items() and "batches" in tuned.options and esa.tune(tuned) == tuned

"""A run is served only for what really decided it, and is never trained in vain."""

import sys
import unicodedata
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import esa
from esa.notebook.parameters import as_list
from esa.report import tables
from esa.runs import store
from esa.runs.identity import identify
from tests.toys import NAMES, toy_arrays, toy_experiment, write_large_arrays

METHOD = """
from pathlib import Path
from esa.methods.er_balanced import BalancedReplay
{imports}

class Mine(BalancedReplay):
    def diagnostics(self):
        {edit}
        return {{"value": VALUE}}
"""


def mine(toy_file, path, seed=1):
    return replace(toy_experiment(toy_file, "er_balanced"), method=str(path), seed=seed)


def test_editing_a_module_that_a_method_imports_trains_it_again(toy_file, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(METHOD.format(imports="from my_outer import VALUE", edit=""))
    (tmp_path / "my_outer.py").write_text("from my_inner import VALUE")
    for value in (1, 2):
        (tmp_path / "my_inner.py").write_text(f"VALUE = {value}")
        assert esa.run(mine(toy_file, tmp_path / "mine.py")).diagnostics["value"] == value
    assert not esa.run(mine(toy_file, tmp_path / "mine.py")).trained
    del sys.modules["my_outer"], sys.modules["my_inner"]


def test_a_sweep_keeps_to_the_text_that_it_began_with(toy_file, tmp_path):
    edit = 'Path(__file__).write_text(Path(__file__).read_text().replace("VALUE = " + "1", "VALUE = 2"))'
    (file := tmp_path / "mine.py").write_text(METHOD.format(imports="VALUE = 1", edit=edit))
    wanted = [mine(toy_file, file, seed) for seed in (1, 2)]
    for value in (1, 2):
        assert [run.diagnostics["value"] for run in esa.sweep(wanted)] == [value, value]


def test_another_dataset_under_a_built_in_name_never_gets_the_books_run(tmp_path, monkeypatch):
    monkeypatch.setenv("ESA_DATA", str(tmp_path))
    experiment = esa.Experiment("mnist", "er", recipe="split-mnist")
    assert store.find_shipped(identify(experiment)) and not esa.run(experiment).trained
    arrays = toy_arrays()
    arrays |= {f"y_{part}": np.arange(len(arrays[f"y_{part}"])) % 10 for part in ("train", "test")}
    np.savez(tmp_path / "mnist.npz", **arrays | {"classes": np.arange(10)})
    with pytest.warns(UserWarning, match="differs from the book's"):
        assert esa.run(experiment).test_size == 60


def test_with_a_split_file_the_record_holds_no_setting_that_was_not_used(toy_file, tmp_path):
    esa.make_split(esa.load_dataset(toy_file), tasks=2).save(tmp_path / "two.csv")
    asked = toy_experiment(toy_file, split=tmp_path / "two.csv")
    ran = (run := esa.run(asked)).experiment
    assert (ran.tasks, ran.overlap, ran.imbalance, ran.order) == (2, None, None, None) and ran == asked
    assert tables.beside_poster([run], "A").columns[0][0] == "toy.npz, K 12, two.csv"
    assert replace(esa.Experiment(split="gone.csv"), split=None) == esa.Experiment()


def test_a_read_only_results_folder_fails_before_training(toy_file, tmp_path):
    (tmp_path / "runs").mkdir(0o555)
    with pytest.raises(PermissionError, match="runs is read-only"):
        esa.run(toy_experiment(toy_file))
    assert not (tmp_path / "cache").exists()


def test_a_read_only_cache_changes_no_result(toy_file, tmp_path):
    experiment = toy_experiment(toy_file, "slda")
    (tmp_path / "cache").mkdir(0o555)
    with pytest.warns(UserWarning, match="read-only"):
        without = esa.run(experiment)
    (tmp_path / "cache").chmod(0o755)
    assert esa.run(experiment, recompute=True).correct == without.correct


@pytest.mark.parametrize(("old", "new"), [(b"seconds", b"secondr"), (b'"I64"', b'"U64"'), (b'"I64"', b'"F64"')])
@pytest.mark.filterwarnings("ignore:.*is damaged")
def test_a_damaged_header_in_the_cache_changes_no_result(toy_file, tmp_path, old, new):
    before = esa.run(experiment := toy_experiment(toy_file, "slda"))
    for shard in tmp_path.glob("cache/features/*/*"):
        shard.write_bytes(shard.read_bytes().replace(old, new))
    assert esa.run(experiment, recompute=True).correct == before.correct


def test_large_images_in_an_npz_are_resized(tmp_path):
    assert esa.load_dataset(write_large_arrays(tmp_path / "large.npz")).train.pixels.shape == (24, 32, 32, 1)


def test_predictions_find_a_class_that_the_npz_spells_otherwise(tmp_path):
    np.savez(tmp_path / "mac.npz", **toy_arrays() | {"classes": [unicodedata.normalize("NFD", n) for n in NAMES]})
    experiment = toy_experiment(str(tmp_path / "mac.npz"))
    ids = esa.load_dataset(experiment.dataset).test.ids
    pd.DataFrame({"image_id": ids, "label": "émeu"}).to_csv(tmp_path / "labels.csv")
    assert esa.score_predictions(experiment, tmp_path / "labels.csv").accuracy == pytest.approx(100 / 6)


def test_input_past_a_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive, archive.open("x_train.npy", "w") as member:
        header = {"descr": "|u1", "fortran_order": False, "shape": (5 * 10**8, 10, 10)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(ValueError, match="declares 50 GB"):
        esa.load_dataset(tmp_path / "huge.npz")
    with pytest.raises(ValueError, match="limit of 10,000"):
        as_list("seeds", range(10**6))
    with pytest.raises(ValueError, match="limit of 10,000"):
        esa.sweep([esa.Experiment()] * 10**6)
    with pytest.raises(ValueError, match="workers cannot be"):
        esa.sweep([], workers=10**4)

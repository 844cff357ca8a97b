import json
import subprocess
import sys
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
import torch

import esa
from esa.engine import loop
from esa.methods import METHODS
from esa.plumbing.files import results_folder
from esa.runs import store
from esa.runs.identity import digest, identify
from esa.runs.train import make_run
from esa.stems import patches
from tests.toys import ROOT, toy_arrays, toy_experiment


def stored_file(run):
    return results_folder() / store.file_name(run.identity)


def test_omitted_settings_are_the_posters():
    def setting(name):
        experiment = esa.Experiment(name)
        return experiment.tasks, experiment.overlap, experiment.imbalance, experiment.memory

    assert setting("cifar100") == (10, 0.3, 250, 2000)
    assert setting("mnist") == setting("cifar10") == setting("mnist5k") == (5, 0.5, 100, 200)
    assert setting("mine.npz") == (5, 0.5, None, 200)


def test_an_experiment_is_frozen():
    experiment = esa.Experiment(options={"lr": 0.1})
    with pytest.raises(FrozenInstanceError):
        experiment.seed = 2
    with pytest.raises(TypeError):
        experiment.options["lr"] = 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"method": "derp"}, "Did you mean 'derpp'"),
        ({"dataset": "CIFAR-100"}, "Did you mean 'cifar100'"),
        ({"recipe": "resnet32"}, "Did you mean 'resnet'"),
        ({"options": {"epoch": 3}}, "Did you mean 'epochs'"),
        ({"options": {"lr": -1}}, "lr cannot be -1"),
        ({"options": {"lr": float("nan")}}, "lr cannot be nan"),
        ({"options": {"cutmix": 0.5}}, "use recipe 'convnet'"),
        ({"overlap": 50}, "write 0.5"),
        ({"memory": -1}, "memory cannot be -1"),
        ({"seed": True}, "should be a number"),
        ({"dataset": "mnist", "recipe": "split-mnist", "overlap": 0.5}, "fixed split"),
    ],
)
def test_a_bad_setting_is_refused_with_the_fix(fields, message):
    with pytest.raises(ValueError, match=message):
        esa.Experiment(**fields)


def test_every_setting_changes_the_key_and_spelling_does_not():
    changes = {"dataset": "cifar10", "method": "er", "seed": 2, "recipe": "convnet", "tasks": 5, "overlap": 0.31}
    changes |= {"imbalance": None, "order": "shuffled", "memory": 9, "evaluate_on": "validation"}
    changes |= {"options": {"momentum": 0.5}}
    usual = esa.Experiment()
    experiments = [usual, *(replace(usual, **{name: value}) for name, value in changes.items())]
    assert len({digest(identify(each)) for each in experiments}) == len(experiments)
    assert identify(esa.Experiment(imbalance="250", options={"epochs": usual.settings.epochs})) == identify(usual)


@pytest.mark.parametrize(
    ("owner", "name", "retired", "spared"),
    [
        (METHODS["er"], "revision", ["er", "derpp", "clser"], ["esa", "slda"]),
        (METHODS["er_balanced"], "revision", ["esa", "esa_plus"], ["er"]),
        (patches, "REVISION", ["esa", "slda"], []),
    ],
)
def test_a_revision_retires_the_runs_of_all_that_builds_on_it(monkeypatch, owner, name, retired, spared):
    def keys():
        return {method: digest(identify(esa.Experiment("cifar100", method))) for method in retired + spared}

    before = keys()
    monkeypatch.setattr(owner, name, getattr(owner, name) + 1)
    assert [method for method, key in keys().items() if key != before[method]] == retired


def test_a_run_is_trained_once_until_recomputed_or_retired(toy_file, monkeypatch):
    experiment = toy_experiment(toy_file)
    first, second, third = esa.run(experiment), esa.run(experiment), esa.run(experiment, recompute=True)
    assert [run.trained for run in (first, second, third)] == [True, False, True]
    assert first == second and first.correct == third.correct
    assert not esa.run(experiment, recompute="false").trained
    monkeypatch.setattr(loop, "REVISION", loop.REVISION + 1)
    assert esa.run(experiment).trained
    assert esa.Run.load(stored_file(first)).correct == first.correct


def test_shipped_runs_win_and_are_never_overwritten(toy_file, tmp_path, monkeypatch):
    experiment = toy_experiment(toy_file)
    real = make_run(experiment)
    shipped = tmp_path / "shipped" / store.file_name(real.identity)
    replace(real, correct={"3": [0] * 6}).save(shipped)
    before = shipped.read_bytes()
    monkeypatch.setattr(store, "SHIPPED_RUNS", tmp_path / "shipped")
    again = esa.run(experiment, recompute=True)
    assert (again.accuracy, again.shipped_accuracy) == (real.accuracy, 0)
    assert esa.run(experiment).accuracy == 0
    assert shipped.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [lambda text: "", lambda text: text[:99], lambda text: text.replace('"test_size": 60', '"test_size": 50')],
)
def test_a_damaged_run_is_named_and_retrained(toy_file, damage):
    first = esa.run(toy_experiment(toy_file))
    stored_file(first).write_text(damage(stored_file(first).read_text()))
    with pytest.warns(UserWarning, match=f"{stored_file(first).name} is damaged"):
        again = esa.run(first.experiment)
    assert again.trained and esa.Run.load(stored_file(first)).correct == first.correct


def test_a_run_from_a_later_release_is_left_alone(toy_file):
    first = esa.run(toy_experiment(toy_file))
    stored_file(first).write_text('{"format": 99}')
    with pytest.raises(ValueError, match="Upgrade esa"):
        esa.run(first.experiment)
    assert json.loads(stored_file(first).read_text()) == {"format": 99}


def test_one_failing_run_does_not_cost_the_others(toy_file):
    bad, good = toy_experiment(toy_file, tasks=7), toy_experiment(toy_file)
    with pytest.raises(esa.SweepError, match=r"1 failed; 1 finished(.|\n)*tasks can be from 1 to 6") as caught:
        esa.sweep([bad, good])
    assert list(caught.value.failures) == [bad]
    assert not esa.run(good).trained


def interrupt(experiment):
    def stop(share):
        if share > 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_run(experiment, stop)


@pytest.mark.parametrize("method", METHODS)
def test_an_interrupted_run_resumes_with_the_same_result(toy_file, tmp_path, method):
    experiment, shares = toy_experiment(toy_file, method), []
    straight = make_run(experiment)
    interrupt(experiment)
    resumed = make_run(experiment, shares.append)
    assert METHODS[method].offline or min(shares) > 2 / 3
    assert (resumed.correct, resumed.diagnostics) == (straight.correct, straight.diagnostics)
    assert not list((tmp_path / "cache" / "checkpoints").iterdir())


def test_a_damaged_checkpoint_is_named_and_the_run_starts_again(toy_file, tmp_path):
    experiment = toy_experiment(toy_file)
    interrupt(experiment)
    (checkpoint,) = (tmp_path / "cache" / "checkpoints").iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:-40] + b"x" * 40)
    with pytest.warns(UserWarning, match=f"{checkpoint.name} is damaged"):
        assert make_run(experiment).correct == make_run(experiment).correct


def test_two_processes_fill_one_store(toy_file):
    code = (
        "import esa, sys; from tests.toys import toy_experiment as toy;"
        "esa.sweep(toy(sys.argv[1], seed=seed, options={'network': 'patches'}) for seed in range(4))"
    )
    processes = [subprocess.Popen([sys.executable, "-c", code, toy_file], cwd=ROOT) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    files = [path for path in results_folder().rglob("*") if path.is_file()]
    assert sorted(esa.Run.load(path).experiment.seed for path in files) == [0, 1, 2, 3]


@pytest.mark.parametrize("method", METHODS)
def test_test_labels_and_row_order_choose_nothing(tmp_path, monkeypatch, method):
    learners, arrays = [], toy_arrays()
    monkeypatch.setattr(METHODS[method], "diagnostics", lambda self: learners.append(self) or {})
    changed = {name: arrays[name][::-1] for name in ("x_train", "y_train", "y_test")}
    for name, content in {"usual.npz": arrays, "changed.npz": arrays | changed}.items():
        np.savez(tmp_path / name, **content)
        make_run(toy_experiment(tmp_path / name, method))
    probe = torch.from_numpy(arrays["x_test"][:, None])
    assert learners[0].scores(probe).equal(learners[1].scores(probe))
    assert learners[0].settings == learners[1].settings


def test_a_split_file_gives_the_run_of_the_split_that_was_saved(toy_file, tmp_path):
    esa.make_split(esa.load_dataset(toy_file), tasks=3).save(tmp_path / "split.csv")
    generated, from_file = esa.sweep(
        [toy_experiment(toy_file), toy_experiment(toy_file, split=tmp_path / "split.csv")]
    )
    assert generated.correct == from_file.correct and generated.key != from_file.key


def test_other_data_under_a_built_in_name_is_kept_apart(tmp_path, monkeypatch):
    np.savez(tmp_path / "mnist.npz", **toy_arrays())
    monkeypatch.setenv("ESA_DATA", str(tmp_path))
    experiment = toy_experiment("mnist", imbalance=None)
    with pytest.warns(UserWarning, match="differs from the book's"):
        assert esa.run(experiment).key != digest(identify(experiment))


@pytest.mark.parametrize("network", ["resnet18", "resnet32"])
def test_the_resnet_recipe_trains(toy_file, network):
    run = esa.run(toy_experiment(toy_file, recipe="resnet", options={"network": network, "epochs": 1, "batch": 64}))
    assert len(run.accuracy_by_task) == 3 and "diverged" not in run.diagnostics


def test_with_options_adds_to_a_copy_and_checks_them():
    first = esa.Experiment("mnist5k", options={"lr": 0.2, "epochs": 3})
    assert first.with_options(lr=0.1, batch=8).options == {"lr": 0.1, "epochs": 3, "batch": 8}
    assert first.options == {"lr": 0.2, "epochs": 3}
    with pytest.raises(ValueError, match="epocs"):
        first.with_options(epocs=1)


def test_a_run_sets_its_exemplars_beside_unseen_images_of_their_classes(toy_file):
    run = esa.run(toy_experiment(toy_file, "er_balanced", overlap=0))
    found = run.diagnostics["by_heart"]
    assert found["unseen"] == [sum(run.correct["3"][:4]), 40] and found["exemplars"][1] == 8

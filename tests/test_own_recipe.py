"""A researcher's own recipe: a file with a network, options, or both."""

from dataclasses import replace

import pytest

import esa
from esa.methods import METHODS
from esa.runs.search import Search, knobs_of, tune
from tests.toys import TRAINED, usable

MINE = """
from torch import nn

options = {"optimizer": "adamw", "lr": 0.01, "epochs": 3, "batch": 16, "distillation": 0.5}

def network(shape):
    return nn.Sequential(nn.Conv2d(shape[0], 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten())
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


@pytest.fixture
def mine(file, toy_file):
    return esa.Experiment(toy_file, "icarl", recipe=file, tasks=3, memory=12)


@pytest.mark.parametrize("method", TRAINED)
def test_every_method_trains_the_files_network_with_its_options(mine, method):
    experiment = replace(mine, method=method, options=usable(method, filters=2))
    assert (experiment.settings.optimizer, experiment.settings.epochs) == ("adamw", 3)
    run = esa.run(experiment)
    assert run.accuracy_by_task.iloc[0] > 50 and run.kept_bytes < 100_000  # The usual network has megabytes.


def test_an_option_goes_to_the_methods_that_have_it(mine):
    assert mine.settings.distillation == 0.5
    assert "distillation" not in dict(replace(mine, method="esa").settings)


def test_workers_get_the_file_and_give_the_local_result(mine):
    (remote,) = esa.sweep([mine], workers=2)
    assert remote.correct == esa.run(mine, recompute=True).correct


def test_editing_the_file_retires_its_runs_and_moving_it_does_not(mine, file):
    assert esa.run(mine).trained
    moved = replace(mine, recipe=file.rename(file.with_name("moved.py")))
    assert not esa.run(moved).trained
    file.with_name("moved.py").write_text(MINE.replace("ReLU", "Tanh"))
    assert esa.run(moved).trained


def test_options_may_depend_on_the_method(mine, file):
    file.write_text("def options(dataset, method, memory):\n    return {'epochs': 9 if method == 'gdumb' else 2}")
    assert [replace(mine, method=name).settings.epochs for name in ("gdumb", "esa")] == [9, 2]


def test_the_search_starts_at_the_optimisers_usual_rate(mine):
    (search,) = tune([Search(mine, knobs_of(mine), final=False)], esa.sweep)
    assert search.knobs[1].start == 1e-3 and set(search.chosen) >= {"batches", "lr", *METHODS["icarl"].search}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "should define a function network"),
        ("options = {'epoch': 3}", "epochs"),
        ("options = {'optimizer': 'adam'}", "adamw"),
        ("from torch import nn\nnetwork = nn.Flatten()", "returns a new torch module"),
        ("from torch import nn\ndef network(shape): return nn.Identity()", "images × features"),
    ],
)
def test_a_faulty_file_is_refused_with_its_fault(file, toy_file, source, message):
    file.write_text(source)
    with pytest.raises(ValueError, match=message):
        esa.run(esa.Experiment(toy_file, recipe=file, tasks=3))


def test_a_model_file_never_names_code_to_run(file):
    with pytest.raises(ValueError, match="Python file"):
        esa.Classifier("esa", options={"network": str(file)})


AT_THE_TOP = """
from torch import nn
NET = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten())
"""


@pytest.mark.parametrize("start", [AT_THE_TOP, "from shared_network import NET"], ids=["itself", "imported"])
def test_a_network_that_is_built_once_is_fresh_for_each_run(mine, file, start, monkeypatch):
    monkeypatch.syspath_prepend(file.parent)
    file.with_name("shared_network.py").write_text(AT_THE_TOP)
    file.write_text(f"{start}\ndef network(shape): return NET")
    first, _, again = (esa.run(replace(mine, seed=seed), recompute=True) for seed in (1, 2, 1))
    assert first.correct == again.correct


@pytest.mark.parametrize(
    "source",
    [
        "WIDTH = int(open('width').read())\ndef network(shape): return layers(WIDTH)",
        "def network(shape): return layers(int(open('width').read()))",
        "import settings_of_mine\ndef network(shape): return layers(settings_of_mine.WIDTH)",
        "import os\nWIDTH = int(os.environ['WIDTH'])\ndef network(shape): return layers(WIDTH)",
    ],
    ids=["at the top", "in the function", "in a module", "from the environment"],
)
def test_what_a_file_reads_decides_its_runs(mine, file, source, monkeypatch):
    monkeypatch.chdir(file.parent)
    monkeypatch.syspath_prepend(file.parent)
    file.with_name("settings_of_mine.py").write_text("WIDTH = int(open('width').read())")
    layers = "from torch import nn\ndef layers(width): return nn.Sequential(nn.Flatten(), nn.Linear(64, width))"
    runs = []
    for width in ("8", "8", "16"):
        file.with_name("width").write_text(width)
        monkeypatch.setenv("WIDTH", width)
        file.write_text(f"{layers}\n{source}")
        runs.append(esa.run(mine))
    assert [run.trained for run in runs] == [True, False, True] and runs[2].kept_bytes > runs[0].kept_bytes

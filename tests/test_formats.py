"""Files written by each released format version must open in every later release. Never rewrite a fixture."""

import shutil

import pandas as pd
import pytest
import torch

import esa
from esa.engine.state import load_state
from esa.runs import contract
from esa.stems.cache import CachedStem
from esa.stems.patches import PatchStem
from esa_book import shipped
from tests.test_deep_pixels import bits, deepen
from tests.toys import FIXTURES, NAMES, learner, write_awkward, write_images, write_large_arrays


def test_a_run_of_format_1():
    run = esa.Run.load(FIXTURES / "run-1.json")
    assert (run.experiment.dataset, run.experiment.method, run.experiment.seed) == ("mnist5k", "esa", 1)
    assert run.accuracy == 86.5
    assert run.accuracy_by_task.round(1).tolist() == [81.0, 78.5, 89.3, 90.1, 86.5]
    assert run.class_accuracy.shape == (5, 10)
    assert len(run.diagnostics["likeness"]) == 5


def test_a_split_of_format_1(toy_file):
    split = esa.load_split(FIXTURES / "split-1.csv", esa.load_dataset(toy_file))
    assert split.fingerprint == "a1617ef0831d9c8b"
    assert sorted(split.counts) == sorted(NAMES)


def test_shipped_splits_of_format_1(toy_file):
    members = shipped.members_of(shipped.read_splits(FIXTURES / "splits-1.csv.xz"), "toy")
    expected = esa.load_split(FIXTURES / "split-1.csv", esa.load_dataset(toy_file)).members.drop(columns="row")
    assert members.to_numpy().tolist() == expected.to_numpy().tolist()


@pytest.mark.parametrize("method", ["esa", "bic"])
def test_a_checkpoint_of_format_1_scores_as_it_did_and_learns_on(method):
    saved = load_state(FIXTURES / f"checkpoint-1-{method}.safetensors")
    resumed = learner(method, network="der-mlp")
    resumed.load_state(saved["learner"])
    torch.testing.assert_close(resumed.scores(saved["log"]["images"]), saved["log"]["scores"], atol=1e-4, rtol=0)
    assert contract.scores_after(resumed, contract.toy_stream()[2:]).shape == (20, 4)


def test_cached_features_of_format_1_are_read_not_computed(monkeypatch):
    saved = load_state(FIXTURES / "features-1-expected.safetensors")
    cached = CachedStem(PatchStem([1, 8, 8], filters=2))
    cached.folder.mkdir(parents=True)
    shutil.copy(FIXTURES / "features-1.safetensors", cached.folder)
    monkeypatch.setattr(PatchStem, "forward", None)
    assert cached(saved["images"]).equal(saved["features"])


@pytest.mark.parametrize(
    ("method", "confidences"), [("slda", [0.878, 0.605, 0.994]), ("slda_wide", [0.559, 0.797, 0.999])]
)
def test_a_model_of_format_1_predicts_as_it_did_and_learns_on(method, confidences, tmp_path):
    model = esa.Classifier.load(FIXTURES / f"model-1-{method}.esa")
    table = model.predict(write_images(tmp_path / "new", {"cod0": 1, "eel1": 1, "pike3": 1}, seed=9))
    assert table["label"].tolist() == ["cod0", "eel1", "pike3"]
    # The stems ran in bfloat16, which not every processor has.
    assert table["confidence"].tolist() == pytest.approx(confidences, abs=0.1)
    update = model.learn(write_images(tmp_path / "month", {"eel1": 5, "pike3": 20, "ray2": 4}, seed=1))
    assert (update.repeats, model.counts.to_dict()) == (25, {"cod0": 30, "eel1": 25, "pike3": 20, "ray2": 4})


def test_a_checkpoint_of_format_2_scores_as_it_did():
    saved = load_state(FIXTURES / "checkpoint-2-slda.safetensors")
    resumed = learner("slda", filters=2)
    resumed.load_state(saved["learner"])
    assert resumed.scores(saved["log"]["images"]).argmax(1).equal(saved["log"]["scores"].argmax(1))


def test_a_checkpoint_of_tandem_scores_as_it_did():
    saved = load_state(FIXTURES / "checkpoint-2-tandem.safetensors")
    resumed = learner("tandem", filters=2, network=str(FIXTURES / "tiny-network.py"))
    resumed.load_state(saved["learner"])
    # The stem ran in bfloat16, which not every processor has.
    torch.testing.assert_close(resumed.scores(saved["log"]["images"]), saved["log"]["scores"], atol=0.1, rtol=0)


def test_a_model_of_format_2_keeps_its_scale_and_learns_on(tmp_path):
    model = esa.Classifier.load(FIXTURES / "model-2-slda.esa")
    new = deepen(write_images(tmp_path / "new", {"cod0": 1, "eel1": 1}, seed=9), bits(12))
    assert model.predict(new)["label"].tolist() == ["cod0", "eel1"]
    assert model.learn(write_images(tmp_path / "month", {"cod0": 12, "eel1": 12, "ray2": 4})).repeats == 24


@pytest.mark.filterwarnings("ignore:.*nearly black")
@pytest.mark.parametrize("file", sorted(FIXTURES.glob("split-1-*.csv")), ids=lambda file: file.stem)
def test_a_split_of_images_that_its_release_read_otherwise(file, tmp_path):
    kind = file.stem.split("-")[2]
    source = write_large_arrays(tmp_path / "in.npz") if kind == "large" else write_awkward(tmp_path / "in", kind)
    members = esa.load_split(file, esa.load_dataset(source)).members
    columns = ["task", "image_id"]
    assert members[columns].equals(pd.read_csv(file)[columns])


@pytest.mark.parametrize(("version", "kinds"), [(1, ["tall"]), (2, ["tall", "profile", "deep"]), (3, ["tall"])])
def test_a_model_knows_the_images_that_it_met_under_another_release(version, kinds, tmp_path):
    esa.Classifier.load(FIXTURES / f"model-{version}-awkward.esa").save(tmp_path / "again.esa")
    model = esa.Classifier.load(tmp_path / "again.esa")
    for kind in kinds:
        update = model.learn(write_awkward(tmp_path / kind, kind))
        assert (update.images, update.repeats) == (0, 12)
    assert model.classes == ["class0" if version == 1 else "cod", "class1"]
    assert model.learn(write_images(tmp_path / "new", {"class1": 4})).images == 4


def test_a_model_of_format_4_keeps_its_trials_and_examples_and_learns_on(tmp_path):
    model = esa.Classifier.load(FIXTURES / "model-4-slda.esa")
    table = model.predict(write_images(tmp_path / "new", {"cod0": 1, "eel1": 1, "pike5": 1}, seed=9))
    assert table["label"][:2].tolist() == ["cod0", "eel1"] and table["unfamiliar"].tolist() == [False, False, True]
    assert (len(model._knowledge.past), len(model._ledger.named), len(model._ledger.examples)) == (76, 32, 8)
    assert model.learn(write_images(tmp_path / "month", {"cod0": 20, "eel1": 20, "ray2": 4})).repeats == 40


def test_an_older_model_gets_its_levels_and_examples_from_its_held_out_images(tmp_path):
    model = esa.Classifier.load(FIXTURES / "model-1-slda_wide.esa")
    assert model.predict(write_images(tmp_path / "new", {"skate6": 10}, seed=9))["unfamiliar"].mean() > 0.5
    assert {model._ledger.labels[image] for image in model._ledger.examples} == set(model.classes)

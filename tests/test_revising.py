"""Taking mistakes back, and knowing how good a model is."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image

import esa
from tests.test_deep_pixels import bits, deepen
from tests.test_docs import run_snippet
from tests.test_pretrained import save_model
from tests.toys import FIXTURES, ROOT, small_classifier, write_images

SIZES = {"cod0": 40, "eel1": 30, "ray2": 20}


@pytest.fixture
def month(tmp_path):
    return write_images(tmp_path / "month", SIZES)


@pytest.fixture
def fresh(tmp_path):
    return write_images(tmp_path / "fresh", dict.fromkeys(SIZES, 8), seed=9)


def taught(folder, method="slda", **given):
    model = small_classifier(method, **given)
    model.learn(folder)
    return model


def moved(month, files, label):
    """A copy of the month with some files under another label."""
    shutil.copytree(month, copy := month.with_name(f"{month.name} {label}"))
    (copy / label).mkdir(exist_ok=True)
    for file in sorted(copy.glob(files)):
        file.rename(copy / label / file.name)
    return copy


def assert_same_head(one, other):
    def head(model):
        weight, bias = model._learner.solve()
        return pd.DataFrame(np.c_[weight, bias], model.classes).sort_index()

    pd.testing.assert_frame_equal(head(one), head(other), atol=1e-3 * head(other).abs().max(axis=None), rtol=0)
    assert one.counts.to_dict() == other.counts.to_dict()


@pytest.mark.parametrize("method", ["slda", "slda_small", "slda_wide"])
@pytest.mark.parametrize(("files", "label"), [("cod0/1*", "eel1"), ("ray2/*", "skate"), ("ray2/*", "cod0")])
def test_correcting_equals_having_learned_it_right(month, method, files, label):
    model = taught(moved(month, files, label), method, hold_out=0)
    assert len(model.correct(month).moved) == len(list(month.glob(files)))
    assert_same_head(model, taught(month, method, hold_out=0))


def test_merging_equals_having_learned_it_right_and_learning_goes_on(month, fresh):
    model, right = taught(moved(month, "cod0/1*", "kabeljau"), hold_out=0), taught(month, hold_out=0)
    model.rename("kabeljau", "cod0")
    for each in (model, right):
        each.learn(fresh)
    assert_same_head(model, right)


def test_a_held_out_image_that_is_corrected_into_a_new_class_is_learned(month, tmp_path):
    model = taught(month)
    held = model.evaluate(month).answers["path"][0]
    (tmp_path / "fix.csv").write_text(f"path,label\n{held},pike\n")
    model.correct(tmp_path / "fix.csv")
    model.save(tmp_path / "fish.esa")
    assert (
        esa.Classifier.load(tmp_path / "fish.esa").counts["pike"] == 1 and len(model.evaluate(month).answers) == 8
    )


def test_a_dropped_class_is_never_predicted_and_can_return(month, fresh):
    model = taught(month)
    model.drop("eel1")
    assert model.evaluate(fresh).classes["recall"].tolist() == [100, 0, 100]
    assert model.learn(month).new_classes == ["eel1"] and model.evaluate(fresh).accuracy == 100


def test_a_trained_network_can_rename_and_says_what_it_cannot_do(month, fresh):
    model = taught(month, "esa")
    before = model.predict(fresh)
    model.rename("cod0", "torsk")
    assert model.predict(fresh)["label"].equals(before["label"].replace("cod0", "torsk"))
    for wish in (lambda: model.rename("eel1", "torsk"), lambda: model.drop("eel1"), lambda: model.correct(month)):
        with pytest.raises(ValueError, match="method esa cannot"):
            wish()


def test_a_model_of_version_1_can_be_revised(tmp_path):
    model = esa.Classifier.load(FIXTURES / "model-1-slda.esa")
    model.rename("eel1", "cod0")
    model.save(tmp_path / "fish.esa")
    assert esa.Classifier.load(tmp_path / "fish.esa").counts.to_dict() == {"cod0": 55, "pike3": 20}


@pytest.mark.parametrize("method", ["slda", "er_balanced"])
def test_an_unseen_class_is_unfamiliar_far_more_often_than_known_ones(tmp_path, method):
    known = dict.fromkeys(["a0", "b1", "c2", "d3"], 200)
    model = esa.Classifier(method, options={"filters": 16} if method == "slda" else {"epochs": 3}, hold_out=20)
    model.learn(write_images(tmp_path / "month", known))
    old, new = (
        model.predict(write_images(tmp_path / str(len(s)), s, 5))["unfamiliar"].mean() for s in (known, {"e6": 40})
    )
    assert 0.01 < old < 0.12 and new > 0.5


def test_an_evaluation_gives_each_classs_figures_and_its_pictures(month, fresh, tmp_path):
    evaluation = taught(month).evaluate(moved(moved(fresh, "cod0/[01].png", "eel1"), "ray2/16.png", "$x^$"))
    table = evaluation.classes.round(1)
    assert table.loc["cod0"].tolist() == [6, 8, 75, 100, 85.7, "few images"]
    assert (
        table.loc["eel1", ["precision", "recall"]].tolist() == [100, 80] and table["note"]["$x^$"] == "not learned"
    )
    assert evaluation.confusion.loc["eel1", "cod0"] == 2 and len(evaluation.pictures) == 3
    evaluation.save(tmp_path / "report")
    assert Image.open(tmp_path / "report/errors.png").width > 500


@pytest.mark.parametrize(
    "kind", ["slda", "slda_wide", "esa", "bic", "tandem", "pretrained", "joined", "default", "aligned"]
)
def test_onnxruntime_gives_the_same_labels_from_images_of_any_size(month, fresh, tmp_path, kind, offline_default):
    if kind == "pretrained":
        model = esa.Classifier(backbone=save_model(tmp_path / "weights")["weights"], options={"resolution": 28})
        model.learn(month)
    elif kind == "joined":
        options = {"resolution": 28, "filters": 4, "layers": 2}
        model = esa.Classifier("slda_wide", save_model(tmp_path / "weights")["weights"], options=options)
        model.learn(month)
        model.save(tmp_path / "joined.esa")
        model = esa.Classifier.load(tmp_path / "joined.esa")
    elif kind == "default":
        model = esa.Classifier(options={"filters": 4})
        model.learn(month)
    elif kind == "aligned":
        model = esa.Classifier(backbone="patches", options={"filters": 4, "align_objects": True})
        model.learn(month)
    else:
        model = taught(month, kind)
    if kind in ("bic", "tandem"):  # A second month gives them a correction, or an earlier network.
        model.learn(write_images(tmp_path / "more", {"eel1": 8, "skate5": 8}, seed=3))
    model.rename("cod0", "émeu")
    for path in fresh.glob("eel1/*"):
        Image.open(path).resize((75, 120)).save(path)
    model.export(tmp_path / "fish.onnx")
    session, table = onnxruntime.InferenceSession(tmp_path / "fish.onnx"), model.predict(fresh)
    found = [session.run(None, {"image": esa.read_image(path, session)}) for path in table["path"]]
    assert [label.item() for label, _ in found] == table["label"].tolist()
    assert [shares.max() for _, shares in found] == pytest.approx(table["confidence"].tolist(), abs=0.05)
    assert str(ROOT).encode() not in (tmp_path / "fish.onnx").read_bytes()


def test_the_manuals_lines_give_the_labels_of_deep_and_turned_images(month, fresh, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (model := taught(deepen(month, bits(12)))).export("plankton.onnx")
    exif = Image.Exif()
    exif[0x0112] = 6
    for path in deepen(fresh, bits(12)).glob("eel1/*"):
        picture = Image.fromarray((np.rot90(Image.open(path)) // 17).astype(np.uint8))
        picture.resize((900, 300)).save(path, "JPEG", exif=exif)
    for row in model.predict(fresh).itertuples():
        shutil.copy(row.path, "a.jpg")
        found = run_snippet("command")
        assert found["label"] == row.label == Path(row.path).parent.name
        assert found["probabilities"].max() == pytest.approx(row.confidence, abs=0.05)


def test_a_model_past_the_limit_of_onnx_is_refused(month, tmp_path, monkeypatch):
    monkeypatch.setattr("esa.classifier.onnx_file.MOST_BYTES", 100)
    with pytest.raises(ValueError, match="2 GiB at most"):
        taught(month).export(tmp_path / "fish.onnx")


def test_a_dropped_classs_images_are_unfamiliar_until_they_return_under_any_name(tmp_path):
    model = taught(write_images(tmp_path / "first", {"cod0": 100, "eel1": 100, "junk5": 100}))
    model.drop("junk5")
    model.save(tmp_path / "fish.esa")
    model = esa.Classifier.load(tmp_path / "fish.esa")

    def flagged(name):
        return model.predict(write_images(tmp_path / name, {name: 40}, 5))["unfamiliar"].mean()

    assert flagged("junk5") > 0.9 and flagged("cod0") < 0.25
    model.learn(write_images(tmp_path / "second", {"skate5": 100}, 2))
    assert flagged("skate5") < 0.25


def test_dropping_a_twin_leaves_its_sibling_familiar(tmp_path, fresh):
    write_images(tmp_path / "twins", {"torsk0": 100}, 1)
    model = taught(write_images(tmp_path / "twins", {"cod0": 100, "eel1": 100}))
    model.drop("torsk0")
    assert model.predict(fresh / "cod0")["unfamiliar"].mean() < 0.3


def test_an_old_name_leads_to_the_renamed_class_until_another_takes_it(month, fresh, tmp_path):
    model = taught(month)
    model.rename("cod0", "torsk")
    model.rename("torsk", "kabeljau")
    model.save(tmp_path / "fish.esa")
    model = esa.Classifier.load(tmp_path / "fish.esa")
    evaluation = model.evaluate(fresh)
    assert evaluation.accuracy == 100 and "'cod0' is now called 'kabeljau'" in evaluation.summary
    with pytest.warns(UserWarning, match="'cod0' is now called 'kabeljau'"):
        assert model.learn(fresh).new_classes == [] and model.correct(month).moved.empty
    model.rename("ray2", "cod0")
    assert model.learn(write_images(tmp_path / "more", {"cod0": 3}, 4)).returning_classes == ["cod0"]


def test_near_names_are_pointed_out_wherever_they_come_in(month, fresh):
    model = taught(month)
    (fresh / "cod0").rename(fresh / "Cod0")
    assert "'Cod0' looks like 'cod0'" in model.evaluate(fresh).summary
    for use in (lambda: model.learn(month, evaluate_on=fresh), lambda: model.rename("eel1", "Cod0")):
        with pytest.warns(UserWarning, match="'Cod0' looks like 'cod0'"):
            use()


def test_a_list_of_errors_teaches_the_true_labels(month, fresh, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = taught(month)
    model.evaluate(moved(fresh, "cod0/[01].png", "pike").name).save("report")
    assert model.learn("report/errors.csv").classes.loc["pike", "images"] == 2

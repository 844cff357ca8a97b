"""A practitioner's months: learning, saving, and predicting."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from PIL import Image

import esa
from esa.classifier import confidence, intake, monthly
from esa.engine import state
from esa.methods import METHODS
from esa.notebook.parameters import published
from esa_book.monthly import Learning, Predicting
from tests.test_pretrained import save_model
from tests.toys import run_notebook, small_classifier, write_images


@pytest.fixture
def months(tmp_path):
    sizes = ({"cod0": 60, "eel1": 40, "ray2": 2}, {"eel1": 10, "pike3": 40}, {"cod0": 5})
    return [write_images(tmp_path / f"month{index}", each, index) for index, each in enumerate(sizes)]


@pytest.fixture
def fresh(tmp_path):
    return write_images(tmp_path / "fresh", {"cod0": 5, "eel1": 5, "pike3": 5}, seed=9)


@pytest.mark.parametrize("method", METHODS)
def test_saving_between_months_changes_nothing_though_the_images_are_gone(method, months, fresh, tmp_path):
    straight, file = small_classifier(method), tmp_path / "fish.esa"
    straight.save(file)
    for month in months:
        straight.learn(month)
        model = esa.Classifier.load(file)
        model.learn(month)
        model.save(file)
        shutil.rmtree(month)
    pd.testing.assert_frame_equal(esa.Classifier.load(file).predict(fresh), straight.predict(fresh))


def test_an_update_reports_counts_classes_and_recall(months, fresh):
    model = small_classifier()
    model.learn(months[0])
    update = model.learn(months[1])
    assert (update.images, update.held_out) == (50, 5)
    assert (update.new_classes, update.returning_classes) == (["pike3"], ["eel1"])
    assert update.classes["total"].to_dict() == {"cod0": 60, "eel1": 50, "pike3": 40, "ray2": 2}
    assert update.classes.loc["pike3", ["recall_before", "recall_after"]].fillna(-1).tolist() == [-1, 100]
    assert update.classes.loc["ray2", "note"] == "too few to evaluate"
    assert model.learn(months[2], evaluate_on=fresh).classes["evaluated"].tolist() == [5, 5, 5, 0]


def test_known_images_are_not_counted_twice_under_any_name(months, fresh):
    model = small_classifier()
    model.learn(months[0])
    before = model.predict(fresh)
    shutil.copy(months[0] / "cod0/0.png", months[0] / "cod0/copy.png")
    update = model.learn(months[0])
    assert (update.images, update.repeats) == (0, 103)
    pd.testing.assert_frame_equal(model.predict(fresh), before)


def test_learned_images_never_count_towards_recall(months):
    with pytest.warns(UserWarning, match="learned, so not evaluated"):
        update = small_classifier().learn(months[0], evaluate_on=months[0])
    assert update.classes["evaluated"].sum() == update.held_out == 10


def test_bad_files_conflicting_labels_and_near_names_are_reported(months):
    model = small_classifier()
    model.learn(months[0])
    write_images(months[1], {"Cod0": 3}, seed=7)
    (months[1] / "eel1/empty.jpg").touch()
    shutil.copy(months[0] / "cod0/0.png", months[1] / "eel1/was cod.png")
    with pytest.warns(UserWarning, match="'Cod0' looks like 'cod0'"):
        update = model.learn(months[1])
    assert update.skipped["reason"].tolist() == ["an empty file", "already learned as 'cod0'"]


def test_a_failed_update_or_save_loses_nothing(months, fresh, tmp_path, monkeypatch):
    model, file = small_classifier(), tmp_path / "fish.esa"
    model.learn(months[0])
    model.save(file)
    before, saved = model.predict(fresh), file.read_bytes()

    def fill_the_disk(_, path, *__):
        Path(path).write_bytes(b"half")
        raise OSError("No space left")

    monkeypatch.setattr(state, "save_file", fill_the_disk)
    monkeypatch.setattr(confidence, "fit_temperature", None)
    with pytest.raises(TypeError):
        model.learn(months[1])
    with pytest.raises(OSError, match="No space"):
        model.save(file)
    pd.testing.assert_frame_equal(model.predict(fresh), before)
    assert file.read_bytes() == saved and not list(tmp_path.glob(".*partial"))


def test_a_large_month_is_learned_whole_in_portions(months, monkeypatch):
    monkeypatch.setattr(intake, "PORTION_IMAGES", 40)
    model = small_classifier(hold_out=0)
    model.learn(months[0])
    assert model._learner.counts.sum(1).tolist() == [34, 34, 34]


def test_predictions_rank_the_classes_and_name_a_problem(months, fresh):
    model = small_classifier()
    for month in months:
        model.learn(month)
    (fresh / "notes.txt").write_text("no image")
    table = model.predict(fresh)
    good, bad = table[table["problem"] == ""], table[table["problem"] != ""]
    assert good["label"].tolist() == [Path(path).parent.name for path in good["path"]]
    assert ((good["confidence"] >= good["confidence_2"]) & (good["confidence_2"] >= good["confidence_3"])).all()
    assert bad["label"].isna().all() and bad["problem"].item().startswith("not an image")
    seen = model.predict(fresh, prior="seen")
    assert (seen["confidence"] > table["confidence"])[table["label"] == "cod0"].all(), "cod is the most frequent"


def test_the_temperature_recovers_true_probabilities():
    generator = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(5000, 6, generator=generator)
    labels = torch.multinomial(logits.softmax(1), 1, generator=generator)[:, 0]
    assert confidence.fit_temperature(40 * logits, logits.argmax(1) == labels) == pytest.approx(40, rel=0.08)


def test_a_pretrained_model_file_needs_its_weights_no_more(months, fresh, tmp_path):
    model = esa.Classifier(backbone=save_model(tmp_path / "weights")["weights"], options={"resolution": 28})
    model.learn(months[0])
    model.save(tmp_path / "fish.esa")
    before = model.predict(fresh)
    shutil.rmtree(tmp_path / "weights")
    loaded = esa.Classifier.load(tmp_path / "fish.esa")
    pd.testing.assert_frame_equal(loaded.predict(fresh), before)
    loaded.learn(months[1])
    loaded.save(tmp_path / "fish.esa")
    assert "pike3" in esa.Classifier.load(tmp_path / "fish.esa").classes


def test_a_pickle_is_never_loaded(tmp_path):
    torch.save({}, tmp_path / "model.pt")
    with pytest.raises(ValueError, match="damaged"):
        esa.Classifier.load(tmp_path / "model.pt")


def page(kind, **given):
    defaults = published("learn" if kind is Learning else "predict")
    cells = ["\n".join(f"{name} = {value!r}" for name, value in each.items()) for each in (defaults, given)]
    return kind(defaults | given | {"In": ["", cells[0], "# Parameters\n" + cells[1]]})


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        (Learning, {"images": "month0"}, "-p model FILE"),
        (Learning, {"model": "fish.esa"}, "-p images FOLDER"),
        (Learning, {"images": 2025.1, "model": "fish.esa"}, "write ./ before it"),
        (Learning, {"images": "month0", "model": "fish.esa", "method": "esa"}, "has method slda"),
        (Learning, {"images": "month0", "model": "fihs.esa", "save_as": "next.esa"}, "no model file"),
        (Learning, {"images": "month0", "model": "new.esa", "save_as": "fish.esa"}, "never replaces"),
        (Learning, {"images": "month0", "model": "month1"}, "is a folder"),
        (Predicting, {"images": "month0", "model": "fish.esa", "output": "fish.esa"}, "a .csv file"),
        (Predicting, {"images": "list.csv", "model": "fish.esa", "output": "list.csv"}, "none of the inputs"),
    ],
)
def test_the_notebooks_refuse_a_slip_that_could_lose_work(kind, given, message, months, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_classifier().save("fish.esa")
    with pytest.raises((ValueError, FileNotFoundError, IsADirectoryError), match=message):
        page(kind, **given)


def test_the_first_months_options_can_be_typed_again_and_a_private_model_stays_private(months, tmp_path):
    file = tmp_path / "fish.esa"
    given = {"images": str(months[0]), "model": str(file), "method": "slda"}
    typed = "filters=4,shrinkage=1e-2"
    page(Learning, **given, options=typed).classifier.save(file)
    file.chmod(0o600)
    page(Learning, **given, options=typed).classifier.save(file)
    assert file.stat().st_mode & 0o777 == 0o600
    with pytest.raises(ValueError, match=r"has shrinkage 0\.01"):
        page(Learning, **given, options="shrinkage=0.1")


@pytest.mark.parametrize("output", ["labels.csv", "out/labels.csv"])
def test_a_file_of_predictions_can_be_learned_from(output, months, fresh, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = small_classifier()
    model.learn(months[0])
    monthly.label(model, "fresh", "equal", None, Path(output))
    assert model.learn(output).images == 15


def test_papermill_learns_a_month_keeps_the_last_model_and_predicts(months, fresh, tmp_path):
    model = small_classifier()
    model.learn(months[0])
    model.save(tmp_path / "old.esa")
    (months[1] / "pike3").rename(months[1] / "=pike")
    learned = run_notebook("learn", tmp_path, images="month1", model="old.esa", save_as="new.esa")
    assert "New classes: =pike." in learned.stderr
    assert "=pike" not in esa.Classifier.load(tmp_path / "old.esa").classes
    predicted = run_notebook("predict", tmp_path, images="fresh", model="new.esa", output="labels.csv")
    assert predicted.returncode == 0, predicted.stderr
    assert pd.read_csv(tmp_path / "labels.csv")["label"].tolist() == ["cod0"] * 5 + ["eel1"] * 5 + ["'=pike"] * 5


def test_the_patches_file_is_small_and_the_books_method_is_a_choice(tmp_path):
    model = esa.Classifier(backbone="patches")
    model.learn(write_images(tmp_path / "month", {"cod0": 12, "eel1": 12}))
    model.save(tmp_path / "model.esa")
    assert (tmp_path / "model.esa").stat().st_size < 17e6
    assert esa.Classifier("slda_wide").settings["filters"] == esa.Experiment(method="slda_wide").settings.filters


@pytest.mark.parametrize("blanks", [1, 40])
def test_a_blank_first_month_leaves_a_good_model(tmp_path, blanks):
    digits = esa.load_dataset("mnist5k").test
    for row in range(0, len(digits), 3):
        (folder := tmp_path / ("month" if row % 2 else "fresh") / digits.labels[row]).mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(digits.pixels[row, ..., 0]).save(folder / f"{row}.png")
    (tmp_path / "first/blank").mkdir(parents=True)
    for shade in range(blanks):
        Image.new("L", (28, 28), 255 - shade).save(tmp_path / f"first/blank/{shade}.png")
    model = esa.Classifier(backbone="patches", options={"filters": 12}, hold_out=0)
    for month in ("first", "month"):
        model.learn(tmp_path / month)
    assert model.evaluate(tmp_path / "fresh").accuracy > 80

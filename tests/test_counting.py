"""From labels to an answer: what comes first for checking, whose labels are learned, and the counts."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import esa
from esa.classifier import review, triage
from esa.classifier.estimates import NOT_LEARNED, estimated
from esa.classifier.origins import RECORD
from tests.test_command import esa as command  # noqa: F401 - a fixture
from tests.toys import FIXTURES, small_classifier, write_images


def fooled(seed, size=1000):
    """Predictions of a model that takes a third of the class b for a, and is sure of it."""
    generator = np.random.default_rng(seed)
    truth = generator.choice(["a", "b"], size)
    label = np.where(generator.random(size) < 1 / 3, "a", truth)
    confidence = generator.uniform(0.95, 1, size)
    columns = {"label": label, "confidence": confidence, "label_2": np.where(label == "a", "b", "a")}
    return pd.DataFrame(columns | {"confidence_2": 1 - confidence, "unfamiliar": False, "truth": truth})


def counted(images, budget, seed):
    first = triage.first_view(images, budget, seed=seed)
    is_checked = first["why"] != ""
    images = images.assign(checked=images["truth"].where(is_checked, ""), chance=first["chance"].where(is_checked))
    return estimated(images, ["a", "b"])


def test_the_sample_corrects_confident_errors_and_the_intervals_cover_and_narrow():
    widths = []
    for budget in (160, 640):
        images = [fooled(seed) for seed in range(30)]
        rows = pd.DataFrame([counted(each, budget, seed).loc["b"] for seed, each in enumerate(images)])
        true = np.array([(each["truth"] == "b").sum() for each in images])
        assert abs((rows["estimate"] - true).mean()) < 25, "the predicted counts are 170 short"
        assert ((rows["low"] <= true) & (true <= rows["high"])).mean() >= 0.85
        widths.append((rows["high"] - rows["low"]).mean())
    assert widths[1] < widths[0] / 2


def test_estimates_add_up_and_are_exact_once_all_is_checked():
    images = fooled(1, 50)
    assert counted(images, 10, 1)["estimate"].sum() == 50
    assert counted(images, 50, 1).loc["b"].tolist() == [(images["truth"] == "b").sum()] * 3


def test_the_first_view_is_half_random_and_half_doubtful_and_knows_each_images_chance():
    images = fooled(1, 200)
    images.loc[:19, "unfamiliar"] = True
    views = [triage.first_view(images, 20, seed=seed) for seed in range(500)]
    assert views[0]["why"].value_counts().to_dict() == {"": 180, "random": 10, "doubtful": 10}
    weighed = np.mean([(each["why"] != "") / each["chance"] for each in views], 0)
    assert [weighed[:20].mean(), weighed[20:].mean()] == pytest.approx([1, 1], abs=0.05)
    assert np.mean([(each["why"][:20] == "doubtful").sum() for each in views]) > 8


def test_a_new_class_shows_as_one_group():
    generator = np.random.default_rng(1)
    points = np.repeat(np.eye(64)[:12], [20, 8, *[1] * 10], axis=0) + 0.08 * generator.normal(size=(38, 64))
    found, alone = triage.groups(np.arange(38), points / np.linalg.norm(points, axis=1, keepdims=True))
    assert set(found[0]) >= set(range(20)) and set(found[1]) >= set(range(20, 28)) and len(alone) >= 5


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = small_classifier()
    model.learn(write_images(Path("january"), {"cod0": 100, "eel1": 100}))
    write_images(Path("february"), {"cod0": 30, "eel1": 20, "pike5": 20}, 1)
    return model


def write_checked(name, files, why="random"):
    rows = [(file.resolve(), file.parent.name, "", why, 0.5, 1) for file in files]
    pd.DataFrame(rows, columns=["path", "label", "guess", "why", "chance", "review_format"]).to_csv(
        name, index=False
    )
    return name


def test_a_large_review_is_split_with_its_first_view_on_the_first_page(model, monkeypatch):
    monkeypatch.setattr(review, "PER_PAGE", 30)
    written = model.review("february", "review.html", first=20)
    assert [page.name for page in written.pages] == ["review.html", "review-2.html", "review-3.html"]
    texts = [page.read_text("utf-8") for page in written.pages]
    assert [text.count('"path":') for text in texts] == [30, 30, 10]
    assert [text.count('"why": ""') for text in texts] == [10, 30, 10]


def test_an_unlearned_class_is_counted_apart_until_checked_labels_name_it(model):
    alone = model.count("february").table.set_index("class")
    assert alone.loc[NOT_LEARNED, "estimate"] > 8 and "assume" in model.count("february").summary
    checked = write_checked("checked.csv", sorted(Path("february").glob("*/*"))[::2])
    table = model.count("february", checked=checked).table.set_index("class")
    assert table.loc["pike5", "predicted"] == 0 and abs(table.loc["pike5", "estimate"] - 20) <= 3


def test_learning_the_sample_does_not_hide_the_models_errors(model):
    """The labels a7 and b7 mean nothing, so the model is right only about the images that it has learned."""
    files = sorted(write_images(Path("march"), {"a7": 120}, 2).glob("*/*"))
    Path("march/b7").mkdir()
    files = [file.rename(Path("march/b7", file.name)) if at % 2 else file for at, file in enumerate(files)]
    model = esa.Classifier("slda", options={"filters": 16}, hold_out=0)
    model.learn(write_checked("earlier.csv", files[100:]))
    for file in files[100:]:
        file.unlink()
    before = model.count("march", checked=(checked := write_checked("checked.csv", files[:40]))).table
    model.learn(checked)
    gaps = (model.count("march", checked=checked).table.iloc[:, 2:] - before.iloc[:, 2:]).abs().max()
    assert gaps["predicted"] == 0 and gaps.max() <= 4, "only its confidence was fitted anew"


def test_only_the_random_sample_measures_the_model(model):
    files = sorted(Path("february/cod0").iterdir())
    shutil.copy(FIXTURES / "review-1.csv", "checked.csv")
    update = model.learn("checked.csv")
    assert (update.images, update.before_learning.images, update.new_classes) == (4, 2, ["=pike"])
    assert "too low" in model.evaluate(write_checked("more.csv", files, "doubtful")).summary
    assert model.learn("more.csv").held_out == 0


@pytest.mark.parametrize(
    ("lists", "cause"),
    [
        (["labels.csv"], "the model's own predictions"),
        (["january.csv"], "No checked image lies in these folders"),
        (["checked.csv", "other.csv"], "checked as both 'cod0' and 'eel1'"),
    ],
)
def test_labels_that_would_mislead_a_count_are_refused(model, lists, cause):
    model.predict("february").to_csv("labels.csv", index=False)
    write_checked("january.csv", Path("january/cod0").iterdir())
    write_checked("checked.csv", [Path("february/cod0/0.png")])
    Path("other.csv").write_text("path,label\nfebruary/cod0/0.png,eel1\n")
    with pytest.raises(ValueError, match=cause):
        model.count("february", checked=lists)


def test_learn_says_which_labels_are_the_models_own_and_is_not_measured_on_them(command):  # noqa: F811
    write_images(Path("march"), {"cod0": 40, "eel1": 40}, 3)
    command("predict fish.esa march --sort-into sorted")
    accepted = list(Path("sorted").glob("[ce]*/*.png"))
    next(Path("sorted/cod0").glob("*.png")).rename("sorted/eel1/moved.png")
    shutil.copytree("sorted", "elsewhere")
    printed = command("learn fish.esa elsewhere")
    assert f"{len(accepted) - 1} of these {len(accepted)} labels are the model's own" in printed.err
    assert "no fair sample" in printed.out.splitlines()[0] and "of which 0 held out" in printed.out


def test_a_list_of_predictions_is_no_measure_either(command):  # noqa: F811
    command("predict fish.esa february --output labels.csv")
    assert "model's own predictions" in command("evaluate fish.esa labels.csv").out


def test_a_record_of_guesses_of_format_1(model):
    Path("february/cod0/0.png").write_bytes(Path("february/cod0/0.png").read_bytes().ljust(1000, b"\0"))
    shutil.copy(FIXTURES / "guesses-1.json", Path("february/cod0", RECORD))
    with pytest.warns(UserWarning, match="1 of these 70 labels are the model's own"):
        model.learn("february")


def test_the_workload_gives_the_accuracy_among_the_accepted_labels():
    answers = pd.DataFrame({"truth": "a", "label": ["b"] * 2 + ["a"] * 18, "confidence": np.linspace(0.05, 1, 20)})
    table = esa.classifier.Evaluation(answers, ["a", "b"], pd.DataFrame(), [], {}).workload
    assert table.loc[100, "accuracy"] == 90
    assert table.loc[90, ["confidence_from", "accuracy", "left_to_check"]].tolist() == pytest.approx([15, 100, 2])

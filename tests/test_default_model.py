"""The default backbone, on random weights in a local folder, and what a model says of itself."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from scipy.stats import binomtest
from torch.nn import functional as F

import esa
from esa.classifier import intake
from esa.classifier.calibration import HELD, LATER, NAMED
from esa.classifier.cli import main
from esa.classifier.trials import Accuracy
from esa.stems import mobilenet
from tests.test_pretrained import save_model
from tests.toys import ROOT, small_classifier, write_images

SIZES = {"cod0": 100, "eel1": 100, "ray2": 100}


def test_the_network_computes_what_timms_does(mobilenet_folder):
    theirs = timm.create_model("mobilenetv3_large_100").eval()
    theirs.load_state_dict(load_file(mobilenet_folder / "model.safetensors"))
    means = []
    for block in (block for stage in theirs.blocks for block in stage):
        block.register_forward_hook(lambda *given: means.append(given[-1].mean((2, 3))))
    images = F.interpolate(255 * torch.rand(2, 3, 40, 40, generator=torch.Generator().manual_seed(0)), 224).byte()
    mean, deviation = (torch.tensor(theirs.pretrained_cfg[name])[:, None, None] for name in ("mean", "std"))
    with torch.no_grad():
        theirs((images / 255 - mean) / deviation)
    (ours := mobilenet.MobileNetStem(str(mobilenet_folder))).fit()
    for part, expected in zip(ours(images).float().split([each.shape[1] for each in means], 1), means, strict=True):
        assert F.cosine_similarity(part, expected).min() > 0.999


def test_the_weights_travel_in_the_file_and_held_out_images_take_little_room(mobilenet_folder, tmp_path):
    shutil.copytree(mobilenet_folder, tmp_path / "weights")
    model = esa.Classifier(options={"mobilenet": str(tmp_path / "weights")})
    model.learn(write_images(tmp_path / "month", {"cod0": 20, "eel1": 20}))
    model.save(tmp_path / "fish.esa")
    shutil.rmtree(tmp_path / "weights")
    loaded, new = esa.Classifier.load(tmp_path / "fish.esa"), write_images(tmp_path / "new", {"ray2": 5}, 1)
    assert loaded.predict(new).equals(model.predict(new)) and loaded.learn(new).new_classes == ["ray2"]
    held = model._ledger.held
    assert (tmp_path / "fish.esa").stat().st_size + 1400 * held.inputs.nbytes / len(held) < 55e6


def test_the_pretrained_backbone_joins_all_three_and_keeps_their_weights(offline_default, tmp_path):
    model = esa.Classifier(backbone="pretrained", options=save_model(tmp_path / "weights") | {"filters": 4})
    model.learn(month := write_images(tmp_path / "month", {"cod0": 5, "eel1": 5}))
    model.save(tmp_path / "fish.esa")
    shutil.rmtree(tmp_path / "weights")
    assert len(model._learner.stem.parts) == 3
    assert esa.Classifier.load(tmp_path / "fish.esa").predict(month).equals(model.predict(month))


def test_without_a_network_the_message_names_the_other_backbone(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(mobilenet, "WEIGHTS", "nobody/nothing")
    assert main(["learn", str(tmp_path / "a.esa"), str(write_images(tmp_path / "in", {"cod0": 2})), "--new"]) == 1
    assert "--backbone patches" in capsys.readouterr().err


def test_a_named_method_keeps_the_backbone_that_it_was_tuned_on():
    assert [esa.Classifier(method).backbone for method in (None, "slda_wide")] == ["mobilenet", "patches"]
    with pytest.raises(ValueError, match="goes with the method slda_wide"):
        esa.Classifier("esa", "mobilenet")


def with_wrong_labels(folder, count):
    for file in sorted((folder / "cod0").iterdir())[:count]:
        file.rename(folder / "eel1" / file.name)
    return folder


def test_the_report_leads_with_the_month_before_it_was_learned_and_marks_the_rest(tmp_path):
    model = small_classifier()
    assert "none, as every class is new" in model.learn(write_images(tmp_path / "first", SIZES)).summary
    month = write_images(tmp_path / "second", {"cod0": 20, "eel1": 20, "pike5": 20}, 1)
    update = model.learn(with_wrong_labels(month, 10))
    first, second = update.summary.splitlines()[:2]
    assert "before they were learned: 75.0% of 40 images (95% interval 59.8 to 85.8)." in first
    assert update.new_flagged == (20, 20) and "It had flagged 20 of 20 images" in update.summary
    assert "same folders" in second and update.classes.loc["cod0", "note"] == "few images, same folder"


def test_the_interval_is_wilsons():
    expected = binomtest(3, 3).proportion_ci(method="wilson")
    assert Accuracy(3, 3).interval == pytest.approx([100 * each for each in expected], abs=0.01)
    assert "few images" in str(Accuracy(3, 3))


def test_confidence_is_fitted_on_the_least_flattering_images_that_it_has(tmp_path):
    model, fresh = small_classifier(), write_images(tmp_path / "fresh", SIZES, 8)
    hard = with_wrong_labels(write_images(tmp_path / "hard", dict.fromkeys(SIZES, 40), 9), 30)
    sources, confidences = [], []
    for seed, named in ((0, None), (1, None), (1, hard), (2, None)):
        update = model.learn(write_images(tmp_path / str(seed), SIZES, seed), named)
        model.save(tmp_path / "fish.esa")
        model = esa.Classifier.load(tmp_path / "fish.esa")
        sources += update.calibration.sources
        confidences.append(model.predict(fresh)["confidence"].mean())
    assert sources == [HELD, LATER, NAMED, NAMED]
    assert min(confidences[:2]) > 0.95 and confidences[2:] == pytest.approx([0.75] * 2, abs=0.06)


@pytest.mark.parametrize("hold_out", [0, 10])
def test_blank_frames_and_another_world_are_flagged_after_nine_images_a_class(tmp_path, hold_out):
    model = small_classifier(hold_out=hold_out)
    model.learn(write_images(tmp_path / "month", dict.fromkeys(SIZES, 9)))
    (tmp_path / "odd").mkdir()
    for shade in (0, 90, 255):
        Image.new("L", (8, 8), shade).save(tmp_path / f"odd/{shade}.png")
        colours = np.random.default_rng(shade).integers(256, size=(32, 32, 3), dtype=np.uint8)
        Image.fromarray(colours).save(tmp_path / f"odd/noise {shade}.png")
    assert model.predict(tmp_path / "odd")["unfamiliar"].all()
    assert model.predict(write_images(tmp_path / "fresh", SIZES, 1))["unfamiliar"].mean() < 0.2


def test_a_class_of_blank_frames_is_familiar(tmp_path):
    month = write_images(tmp_path / "month", SIZES)
    for name, shades in (("month/empty", range(0, 60, 2)), ("new", range(21, 40, 2))):
        (tmp_path / name).mkdir()
        for shade in shades:
            Image.new("L", (8, 8), shade).save(tmp_path / name / f"{shade}.png")
    (model := small_classifier()).learn(month)
    assert not model.predict(tmp_path / "new")["unfamiliar"].any()


def test_images_past_the_scratch_files_limit_are_learned_alike(tmp_path, monkeypatch):
    month, models = write_images(tmp_path / "month", SIZES), [small_classifier(), small_classifier()]
    models[0].learn(month)
    monkeypatch.setattr(intake, "SCRATCH_BYTES", 100_000)
    models[1].learn(month)
    assert models[0]._learner.sums.equal(models[1]._learner.sums)


def test_the_worst_errors_are_shown_as_they_were_taken(tmp_path):
    (model := small_classifier()).learn(write_images(tmp_path / "month", SIZES))
    wrong = with_wrong_labels(write_images(tmp_path / "fresh", dict.fromkeys(SIZES, 2), 1), 1) / "eel1/0.png"
    Image.open(wrong).resize((120, 60)).save(wrong)
    assert model.evaluate(tmp_path / "fresh").pictures[str(wrong)].shape == (60, 120, 3)


@pytest.mark.parametrize(
    "line", ["info fish.esa", "undo fish.esa", "predict fish.esa nowhere", "learn fihs.esa in"]
)
def test_a_quick_command_loads_neither_torch_nor_pandas(line, tmp_path):
    shutil.copy(ROOT / "tests/fixtures/model-1-slda.esa", tmp_path / "fish.esa")
    code = f"import sys; from esa.classifier.cli import main; main({line.split()}); print(sorted(sys.modules))"
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, text=True, capture_output=True, check=True)
    assert "'torch'" not in printed.stdout and "'pandas'" not in printed.stdout
    assert "3 classes, 75 images" in printed.stdout or "esa: There is" in printed.stderr

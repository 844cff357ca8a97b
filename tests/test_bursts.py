"""Near-copies must not flatter recall. The scenes' labels mean nothing, so the truth is chance."""

import numpy as np
import pytest
from PIL import Image

import esa
from tests.toys import small_classifier


def write_bursts(folder, frames, scenes=30):
    for label, scene in np.ndindex(3, scenes):
        coarse = np.random.default_rng([label, scene]).integers(256, size=(5, 5, 3), dtype=np.uint8)
        view = np.asarray(Image.fromarray(coarse).resize((140, 140), Image.Resampling.BICUBIC))
        (folder / f"class {label}").mkdir(parents=True, exist_ok=True)
        for frame in frames:
            Image.fromarray(view[frame:, frame:][:128, :128]).save(folder / f"class {label}/{scene}-{frame}.jpg")
    return folder


def test_a_burst_stays_on_one_side_of_the_hold_out(tmp_path):
    model = small_classifier(hold_out=15)
    update = model.learn(write_bursts(tmp_path / "in", range(5)))
    assert update.held_out == 45 and not update.doubts
    assert update.classes["recall_after"].mean() < 70


def test_a_burst_that_goes_on_next_month_is_not_held_out_and_the_report_doubts_the_earlier_ones(tmp_path):
    model = small_classifier()
    model.learn(write_bursts(tmp_path / "first", [0]))
    model.save(tmp_path / "fish.esa")
    update = esa.Classifier.load(tmp_path / "fish.esa").learn(write_bursts(tmp_path / "second", [1, 2]))
    held = update.classes["evaluated"].sum()
    assert update.held_out == 0 and f"About {held} of the evaluated {held} images are near-copies" in update.summary


@pytest.mark.parametrize("hold_out", [0, 10])
def test_named_images_that_copy_learned_ones_are_pointed_out(tmp_path, hold_out):
    first, again = write_bursts(tmp_path / "first", [0]), write_bursts(tmp_path / "again", [1])
    assert "near-copies" in small_classifier(hold_out=hold_out).learn(first, evaluate_on=again).summary


def test_a_burst_stays_on_one_side_of_a_folders_test_set(tmp_path):
    data = esa.load_dataset(write_bursts(tmp_path / "in", range(5), scenes=10))
    train, test = (part.pixels.reshape(len(part), 1, -1).astype(float) for part in (data.train, data.test))
    assert len(test) == 30 and np.abs(train - test.swapaxes(0, 1)).mean(2).min() > 20


@pytest.mark.parametrize(
    "copy",
    [
        lambda picture, path: picture.save(path.with_suffix(".png")),
        lambda picture, path: picture.save(path, quality=60),
        lambda picture, path: picture.resize((1280, 1280), Image.Resampling.LANCZOS).save(path),
    ],
    ids=["as PNG", "compressed again", "enlarged"],
)
def test_a_copy_is_the_image_that_it_was_made_from(tmp_path, copy):
    model, first = small_classifier(hold_out=0), write_bursts(tmp_path / "first", [0], scenes=4)
    model.learn(first)
    model.save(tmp_path / "fish.esa")
    model, mixed = esa.Classifier.load(tmp_path / "fish.esa"), write_bursts(tmp_path / "mixed", [3], scenes=4)
    for path in sorted(first.glob("*/*")):
        copy(Image.open(path), mixed / path.relative_to(first))
    assert model.evaluate(mixed).skipped["reason"].tolist() == ["learned, so not evaluated"] * 12
    assert (model.learn(mixed).images, model.counts.sum()) == (12, 24)

"""Reading an object in one pose, however it lay in its picture."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import esa
from esa.images.pictures import read_picture
from tests.toys import toy_experiment, write_images


def tadpole(angle, size=(120, 120), background=0, head=12):
    picture = Image.new("L", (120, 120), background)
    pen = ImageDraw.Draw(picture)
    pen.line([(35, 60), (85, 60)], fill=255 - background, width=5)
    pen.circle((40, 60), head, fill=255 - background)
    canvas = Image.new("L", size, background)
    canvas.paste(picture.rotate(angle, Image.Resampling.BICUBIC, fillcolor=background))
    return canvas


def read(picture, tmp_path):
    picture.save(tmp_path / "a.png")
    return read_picture(tmp_path / "a.png", (32, 32), aligned=True).astype(float)


@pytest.mark.parametrize("background", [0, 255])
@pytest.mark.parametrize(
    ("angle", "size"), [(35, (120, 120)), (90, (200, 120)), (160, (120, 180)), (250, (150, 150))]
)
def test_the_pose_is_the_same_at_any_angle_and_place(tmp_path, angle, size, background):
    level, turned = (read(tadpole(*how, background), tmp_path) for how in [(0, (120, 120)), (angle, size)])
    assert np.abs(level - turned).mean() < 5 < np.abs(level - turned[::-1]).mean()


def test_a_blank_picture_stays_blank(tmp_path):
    assert (read(Image.new("L", (50, 20), 77), tmp_path) == 77).all()


def test_a_classifier_knows_objects_at_angles_that_it_never_saw(tmp_path):
    for folder, angles in (("level", range(0, 10)), ("turned", range(40, 340, 30))):
        for head in (6, 12):
            (place := tmp_path / folder / f"head{head}").mkdir(parents=True)
            for angle in angles:
                tadpole(angle, head=head).save(place / f"{angle}.png")
    model = esa.Classifier(backbone="patches", options={"filters": 4, "align_objects": True}, hold_out=0)
    model.learn(tmp_path / "level")
    model.save(tmp_path / "a.esa")
    table = esa.Classifier.load(tmp_path / "a.esa").predict(tmp_path / "turned")
    assert all(label in path for path, label in zip(table["path"], table["label"], strict=True))


def test_a_folder_read_another_way_keeps_its_split(tmp_path):
    folder = write_images(tmp_path / "images", {f"c{digit}": 20 for digit in range(4)})
    usual, other = (
        esa.run(toy_experiment(folder, "joint", options, tasks=2))
        for options in ({}, {"align_objects": True, "image_side": 24})
    )
    assert other.split_fingerprint == usual.split_fingerprint and other.kept_bytes > usual.kept_bytes


def test_arrays_cannot_be_read_another_way(toy_file):
    with pytest.raises(ValueError, match="need a folder of images"):
        esa.run(toy_experiment(toy_file, "slda", {"align_objects": True}))


def with_a_footer(picture, shade):
    canvas = Image.new("L", (120, 145), shade)
    canvas.paste(picture)
    ImageDraw.Draw(canvas).line([(10, 135), (50, 135)], fill=255 - shade, width=3)
    return canvas


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda picture: with_a_footer(picture, 0), "scale bar"),
        (lambda picture: with_a_footer(picture, 0).rotate(90, expand=True), "at the right"),
        (lambda picture: with_a_footer(picture, 255), "align_objects"),
        (lambda picture: Image.effect_noise((6, 6), 80).resize((120, 120)), "no plain background"),
    ],
)
def test_images_that_do_not_suit_it_are_refused_with_the_cause(tmp_path, spoil, cause):
    for angle in range(0, 360, 30):
        for folder, picture in (("plain", tadpole(angle)), ("spoiled", spoil(tadpole(angle)))):
            (tmp_path / folder / "frog").mkdir(parents=True, exist_ok=True)
            picture.save(tmp_path / folder / f"frog/{angle}.png")
    model = esa.Classifier(backbone="patches", options={"filters": 2, "align_objects": True})
    model.learn(tmp_path / "plain")
    for use in (model.learn, model.predict):
        with pytest.raises(ValueError, match=cause):
            use(tmp_path / "spoiled")

"""Images of more than 8 bits."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import esa
from esa.images.decoding import scale_of
from esa.images.depth import Scale
from esa.images.pictures import read_picture
from tests.toys import FIXTURES, small_classifier, write_images

GREY = np.repeat(np.arange(0, 256, 17), 8).reshape(16, 8)
COLOUR = np.stack([GREY, GREY[::-1], GREY // 2], 2)
TWELVE_BITS = (COLOUR * 4095 / 255).round().astype(np.uint16)


def deepen(folder, convert):
    for path in folder.rglob("*.png"):
        Image.fromarray(convert(np.asarray(Image.open(path)))).save(path.with_suffix(".tiff"))
        path.unlink()
    return folder


def bits(count):
    return lambda pixels: (pixels * ((2**count - 1) / 255)).round().astype(np.uint16)


@pytest.mark.parametrize(
    "values",
    [
        *(bits(count)(GREY) for count in (8, 10, 12, 14, 16)),
        bits(12)(GREY).astype(np.int32),
        np.where(GREY == 255, 1.02, GREY / 255).astype(np.float32),
        np.where(GREY == 0, np.nan, GREY / 255).astype(np.float32),
        (GREY / 255 * 20 - 25).astype(np.float32),
        (GREY * 8 + 29_000).astype(np.uint16),
    ],
)
def test_any_range_gives_the_same_pixels(tmp_path, values):
    Image.fromarray(values).save(path := tmp_path / "deep.tiff")
    assert np.array_equal(read_picture(path, (8, 16), scale_of([path]))[..., 0], GREY)


@pytest.mark.parametrize(
    "content",
    [
        imagecodecs.png_encode(TWELVE_BITS),
        imagecodecs.png_encode(np.dstack([TWELVE_BITS, np.full_like(GREY, 65535, np.uint16)])),
        imagecodecs.tiff_encode(TWELVE_BITS, photometric="rgb", compression="lzw"),
        imagecodecs.tiff_encode(TWELVE_BITS.transpose(2, 0, 1).copy(), photometric="rgb", planarconfig="separate"),
        imagecodecs.jpeg2k_encode(TWELVE_BITS, reversible=True),
        imagecodecs.jpeg2k_encode(TWELVE_BITS, reversible=True, bitspersample=12),
        b"P6 8 16 65535\n" + TWELVE_BITS.astype(">u2").tobytes(),
    ],
    ids=["png", "png with alpha", "tiff", "tiff in planes", "JPEG 2000 of 16", "JPEG 2000 of 12", "PPM"],
)
def test_twelve_bits_of_colour_keep_their_range(tmp_path, content):
    (path := tmp_path / "deep").write_bytes(content)
    assert np.array_equal(read_picture(path, (8, 16), scale_of([path])), COLOUR)


def test_a_folder_of_twelve_bits_is_the_dataset_that_eight_give(tmp_path):
    folder = write_images(tmp_path / "in", {"a0": 20, "b1": 10})
    eight = esa.load_dataset(folder).fingerprint
    assert esa.load_dataset(deepen(folder, bits(12))).fingerprint == eight


def test_the_first_months_scale_is_kept_and_a_month_that_it_would_blacken_is_refused(tmp_path):
    def month(name, convert, seed):
        return deepen(write_images(tmp_path / name, {"cod0": 10, "eel1": 10}, seed), convert)

    model = small_classifier()
    model.learn(month("first", bits(12), 0))
    model.save(tmp_path / "fish.esa")
    model = esa.Classifier.load(tmp_path / "fish.esa")
    expected = model.predict(write_images(tmp_path / "eight", {"cod0": 10, "eel1": 10}, 1))
    assert model.predict(month("twelve", bits(12), 1))["confidence"].equals(expected["confidence"])
    assert model.predict(month("sixteen", bits(16), 1))["label"].equals(expected["label"])
    for use in (model.learn, model.predict, model.evaluate):
        with pytest.raises(ValueError, match=r"nearly black.*scale of 0 to 4095"):
            use(month("faint", bits(8), 2))


@pytest.mark.parametrize(("low", "high"), [(1000, 2020), (0, 4095), (-900, 1000), (0, 60_000)])
def test_values_past_the_scale_keep_their_contrast(tmp_path, low, high):
    Image.fromarray((low + GREY / 255 * (high - low)).astype(np.float32)).save(path := tmp_path / "deep.tiff")
    assert (np.diff(read_picture(path, (8, 16), Scale(0, 1023))[:, 0, 0].astype(int)) > 0).all()


def test_a_deep_image_is_laid_on_white_and_may_count_from_white(tmp_path):
    alpha = np.where(GREY < 128, 65535, 0).astype(np.uint16)
    (path := tmp_path / "deep").write_bytes(imagecodecs.png_encode(np.dstack([TWELVE_BITS, alpha])))
    assert np.array_equal(read_picture(path, (8, 16), scale_of([path])), np.where(alpha[..., None], COLOUR, 255))
    path.write_bytes(imagecodecs.tiff_encode(bits(12)(GREY), photometric="miniswhite"))
    assert np.array_equal(read_picture(path, (8, 16), scale_of([path]))[..., 0], 255 - GREY)


def test_a_model_of_version_1_goes_on_reading_as_it_did(tmp_path):
    esa.Classifier.load(FIXTURES / "model-1-slda.esa").save(tmp_path / "fish.esa")
    with pytest.warns(UserWarning, match="nearly black"):
        esa.Classifier.load(tmp_path / "fish.esa").learn(deepen(write_images(tmp_path / "in", {"a0": 5}), bits(12)))


def test_a_model_that_learned_eight_bits_reads_twelve_by_their_own_range(tmp_path):
    model = small_classifier()
    model.learn(write_images(tmp_path / "first", {"cod0": 10, "eel1": 10}))
    expected = model.predict(fresh := write_images(tmp_path / "fresh", {"cod0": 5, "eel1": 5}, 1))
    assert model.predict(deepen(fresh, bits(12)))["confidence"].equals(expected["confidence"])

"""Finding and reading a user's image files."""

import struct
import unicodedata
import warnings

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

import esa
from esa.images import decoding
from esa.images.decoding import Unreadable
from esa.images.folders import labelled_files, unlabelled_files
from esa.images.names import similar_names
from esa.images.pictures import read_each, read_picture
from tests.toys import with_red_and_green_swapped, write_images

GREY = np.repeat(np.arange(0, 256, 17, dtype=np.uint8), 8).reshape(16, 8)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        *((f"{mode}.tiff", Image.fromarray(GREY).convert(mode)) for mode in ("L", "LA", "RGB", "RGBA", "CMYK")),
        ("palette.gif", Image.fromarray(GREY).convert("P")),
        ("sixteen bits.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("float.tiff", Image.fromarray(GREY.astype(np.float32) / 255)),
    ],
)
def test_every_mode_gives_the_same_pixels(tmp_path, name, image):
    image.save(tmp_path / name)
    assert np.array_equal(read_picture(tmp_path / name, (8, 16)), np.stack([GREY] * 3, 2))


def test_a_photo_taken_sideways_is_read_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(tmp_path / "turned.png", exif=exif)
    assert np.array_equal(read_picture(tmp_path / "turned.png", (8, 16))[..., 0], GREY)


def test_what_is_transparent_is_white(tmp_path):
    Image.new("RGBA", (4, 4), (10, 20, 30, 0)).save(tmp_path / "clear.png")
    assert (read_picture(tmp_path / "clear.png", (4, 4)) == 255).all()


def test_a_bad_file_gives_its_reason(tmp_path, monkeypatch):
    Image.effect_noise((200, 200), 50).save(tmp_path / "whole.jpg")
    whole = (tmp_path / "whole.jpg").read_bytes()
    for reason, content in {"empty": b"", "truncated": whole[:2000], "not an image": b"notes"}.items():
        (tmp_path / "bad.jpg").write_bytes(content)
        with pytest.raises(Unreadable, match=reason):
            read_picture(tmp_path / "bad.jpg", (8, 8))
    monkeypatch.setattr(decoding, "MAX_MEGAPIXELS", 0.01)
    with pytest.raises(Unreadable, match="larger than the limit"):
        read_picture(tmp_path / "whole.jpg", (8, 8))


def test_hidden_files_and_loops_are_ignored_and_names_are_normalised(tmp_path):
    name = unicodedata.normalize("NFD", "émeu0")
    write_images(tmp_path / "in", {name: 1, ".trash1": 1, "__MACOSX/x2": 1})
    for litter in (".DS_Store", "._0.png", "Thumbs.db"):
        (tmp_path / "in" / name / litter).touch()
    (tmp_path / "in" / name / "loop").symlink_to(tmp_path / "in")
    assert [(path.name, label) for path, label in labelled_files(tmp_path / "in")] == [("0.png", "émeu0")]


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na/1.png,007\na/2.png,NA\n",
        '\ufeff"Path";"LABEL"\r\n"a\\1.png";"007"\r\n;\r\n"a\\2.png";"NA"\r\n',
        "March's catch,,\n\nClass,Notes,File name\n 007 ,,a/1.png\nNA,ok,a/2.png",
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    assert labelled_files(tmp_path / "list.csv") == [(tmp_path / "a/1.png", "007"), (tmp_path / "a/2.png", "NA")]


@pytest.mark.parametrize(
    "text",
    [
        "Image\n1.png\n",
        "Image\n\npath\n1.png\n",
        'Image\n"Note";"File"\nx;1.png\n',
        "Image,\n,\npath,note\n1.png,x\n",
    ],
)
def test_a_title_that_could_be_a_header_adds_no_file(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    assert unlabelled_files(tmp_path / "list.csv") == [tmp_path / "1.png"]


def test_a_label_split_by_its_comma_is_refused(tmp_path):
    (tmp_path / "list.csv").write_text("path,label\n1.png,cod, atlantic\n")
    with pytest.raises(ValueError, match="line 2 has more cells"):
        labelled_files(tmp_path / "list.csv")


def test_near_identical_names_are_paired_and_numbered_ones_are_not():
    new = ["Salmon", "sea-bass", "trouts", "halibutt", "type 2", "cat"]
    pairs = similar_names(new, ["salmon", "sea bass", "trout", "halibut", "type 1", "car"])
    assert dict(pairs) == {"Salmon": "salmon", "sea-bass": "sea bass", "trouts": "trout", "halibutt": "halibut"}


def test_a_folder_of_train_and_test_is_the_dataset_that_its_npz_is(toy_file, tmp_path):
    data = esa.load_dataset(toy_file)
    for part, images in (("train", data.train), ("test", data.test)):
        for index, (pixels, label) in enumerate(zip(images.pixels, images.labels, strict=True)):
            (tmp_path / "toy" / part / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels[..., 0]).save(tmp_path / "toy" / part / label / f"{index}.png")
    assert esa.load_dataset(tmp_path / "toy").fingerprint == data.fingerprint


def test_class_folders_give_a_fifth_to_the_test_set_and_a_change_is_noticed(tmp_path):
    folder = write_images(tmp_path / "in", {"a0": 20, "b1": 10})
    data = esa.load_dataset(folder)
    assert (data.train.sizes, data.test.sizes) == ({"a0": 16, "b1": 8}, {"a0": 4, "b1": 2})
    write_images(folder, {"a0": 1}, seed=5)
    assert esa.load_dataset(folder).fingerprint != data.fingerprint


def test_a_phone_photograph_is_read_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).resize((64, 32)).save(tmp_path / "phone.heic", exif=exif.tobytes(), quality=90)
    assert np.abs(read_picture(tmp_path / "phone.heic", (8, 16))[..., 0] - GREY.astype(int)).max() < 10


@pytest.mark.parametrize("cut", [None, 14])
def test_damaged_metadata_costs_no_image(tmp_path, cut):
    # The orientation, and text as the resolution.
    tags = struct.pack("<HHHII", 2, 0x0112, 3, 1, 6) + struct.pack("<HHI4sI", 0x011A, 2, 4, b"abc", 0)
    Image.fromarray(np.rot90(GREY)).save(
        tmp_path / "odd.jpg", exif=(b"Exif\0\0II*\0\x08\0\0\0" + tags)[:cut], quality=99
    )
    pixels = read_picture(tmp_path / "odd.jpg", (8, 16))[..., 0]
    assert cut or np.abs(pixels - GREY.astype(int)).max() < 10


def test_a_tiff_of_five_bands_is_not_called_another_format(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "bands.tif", tiffinfo={ExifTags.Base.SamplesPerPixel: 5})
    with pytest.raises(Unreadable, match=r"a TIFF file .* bands"):
        read_picture(tmp_path / "bands.tif", (8, 8))


def test_several_cores_read_what_one_reads_and_leave_warnings_on(tmp_path):
    paths = sorted(write_images(tmp_path, {"cod0": 150}).glob("*/*"))
    paths[140].write_text("no image")
    filters, cores = list(warnings.filters), torch.get_num_threads()
    read = {}
    for count in (1, 3):
        torch.set_num_threads(count)
        read[count] = list(read_each(paths, 16, aligned=True))
        assert torch.get_num_threads() == count and isinstance(read[count].pop(140), Unreadable)
    torch.set_num_threads(cores)
    assert np.array_equal(read[1], read[3]) and warnings.filters == filters


@pytest.mark.parametrize("suffix", ["png", "jpg", "tiff", "webp"])
def test_a_colour_profile_is_applied_and_a_damaged_one_ignored(tmp_path, suffix):
    for profile, shown in ((with_red_and_green_swapped(), (0, 200, 0)), (b"damaged", (200, 0, 0))):
        Image.new("RGB", (8, 8), (200, 0, 0)).save(path := tmp_path / f"a.{suffix}", icc_profile=profile)
        assert read_picture(path, (8, 8))[0, 0].tolist() == pytest.approx(shown, abs=4)


def test_a_large_colour_profile_costs_no_image(tmp_path):
    Image.new("RGB", (8, 8), "red").save(
        tmp_path / "a.png", icc_profile=with_red_and_green_swapped() + bytes(2**21)
    )
    assert read_picture(tmp_path / "a.png", (8, 8))[0, 0].tolist() == pytest.approx([0, 255, 0], abs=4)


def test_a_preview_is_never_taken_for_the_picture(tmp_path):
    picture = Image.effect_noise((640, 640), 50).convert("RGB")
    for name, previews in (("plain.heic", []), ("preview.heic", [320])):
        picture.save(tmp_path / name, thumbnails=previews, quality=30, enc_params={"preset": "ultrafast"})
    assert np.array_equal(*(read_picture(tmp_path / name, (32, 32)) for name in ("plain.heic", "preview.heic")))
    Image.new("L", (8, 8)).save(tmp_path / "raw.tif", tiffinfo={ExifTags.Base.NewSubfileType: 1})
    with pytest.raises(Unreadable, match="only its preview"):
        read_picture(tmp_path / "raw.tif", (8, 8))

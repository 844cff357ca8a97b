"""No write may cost a user their work, and no damage may pass for a model."""

import errno
import multiprocessing
import os
import random
import signal
from functools import partial

import pandas as pd
import pytest
from safetensors import SafetensorError

import esa
from esa.classifier import monthly
from esa.engine import state
from esa.engine.state import load_state, save_state
from esa.plumbing.files import atomic
from esa.report import tables
from esa_book.monthly import Learning
from tests.test_classifier import page
from tests.toys import small_classifier, toy_experiment, write_images


@pytest.fixture
def month(tmp_path):
    return write_images(tmp_path / "month", {"cod0": 12, "eel1": 12})


@pytest.fixture
def file(tmp_path, month):
    model = small_classifier()
    model.learn(month)
    model.save(tmp_path / "models" / "fish.esa")
    return tmp_path / "models" / "fish.esa"


def beside(file):
    return sorted(each.name for each in file.parent.iterdir())


def test_of_two_updates_the_second_save_is_refused_and_can_go_elsewhere(file, tmp_path):
    first, second = esa.Classifier.load(file), esa.Classifier.load(file)
    first.learn(write_images(tmp_path / "a", {"ray2": 5}))
    second.learn(write_images(tmp_path / "b", {"pike3": 5}))
    first.save(file)
    first.save(file)
    (tmp_path / "link.esa").symlink_to(file)
    for path in (file, tmp_path / "link.esa"):
        with pytest.raises(FileExistsError, match="Load the file again"):
            second.save(path)
    second.save(tmp_path / "other.esa")
    assert esa.Classifier.load(file).classes[-1] == "ray2" and beside(file) == [file.name]


def test_two_notebooks_cannot_both_start_one_file(month, tmp_path):
    first, second = (page(Learning, images=str(month), model=str(tmp_path / "new.esa")) for _ in range(2))
    first.classifier.save(tmp_path / "new.esa")
    with pytest.raises(FileExistsError):
        second.classifier.save(tmp_path / "new.esa")


def test_saving_follows_a_link_and_respects_a_read_only_file(file, tmp_path):
    (link := tmp_path / "current.esa").symlink_to(file)
    small_classifier().save(link)
    assert link.is_symlink() and esa.Classifier.load(file).classes == []
    file.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        small_classifier().save(link)


def _killed_while_writing(path):
    with atomic(path) as scratch:
        scratch.write_text("half")
        os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_next_save_clears_what_a_killed_one_left_and_spares_a_live_one(file):
    (process := multiprocessing.get_context("fork").Process(target=_killed_while_writing, args=[file])).start()
    process.join()
    assert len(beside(file)) > 1
    with atomic(file.with_name("live")) as scratch:
        scratch.touch()
        esa.Classifier.load(file).save(file)
    assert beside(file) == [file.name, "live"]


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), SafetensorError("No space left")])
def test_a_full_disk_names_the_file(file, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(state, "save_file", fail)
    with pytest.raises(OSError, match="No space left") as caught:
        small_classifier().save(file)
    assert str(file) in str(caught.value)


def test_predictions_replace_their_own_file_but_not_a_corrected_one(file, month, tmp_path):
    label = partial(
        monthly.label, esa.Classifier.load(file), columns=None, output=(output := tmp_path / "labels.csv")
    )
    for images in (month / "eel1", month):
        label(images, "equal")
    output.write_text(corrected := output.read_text().replace(",cod0,", ",ray2,", 1))
    with pytest.raises(FileExistsError, match="your edits"):
        label(month, "equal")
    assert output.read_text() == corrected


def test_exporting_again_spares_a_template_that_was_filled_in(toy_file, tmp_path):
    for seed in (1, 2):
        esa.export_split(toy_experiment(toy_file, seed=seed), tmp_path)
    pd.read_csv(tmp_path / "template.csv").assign(label="fox").to_csv(tmp_path / "template.csv")
    with pytest.raises(FileExistsError, match="your edits"):
        esa.export_split(toy_experiment(toy_file), tmp_path)


def test_a_changed_type_in_the_header_is_damage(file):
    file.write_bytes(file.read_bytes().replace(b'"F32"', b'"I32"', 1))
    with pytest.raises(ValueError, match="damaged"):
        esa.Classifier.load(file)


def test_any_damage_gives_the_same_model_or_an_error_and_leaves_the_file_alone(file, month):
    whole, expected, random_ = file.read_bytes(), esa.Classifier.load(file).predict(month), random.Random(0)
    header = 8 + int.from_bytes(whole[:8], "little")
    for trial in range(300):
        content, at = bytearray(whole), random_.randrange(header if trial % 3 else len(whole))
        content[at] ^= 1 << random_.randrange(8)
        file.write_bytes(content := content if trial % 10 else content[:at])
        try:
            assert esa.Classifier.load(file).predict(month).equals(expected)
        except ValueError as error:
            assert str(file) in str(error)
        assert file.read_bytes() == content


@pytest.mark.parametrize("setting", ["epochs", "outputs"])
def test_a_header_past_a_limit_is_refused(tmp_path, setting):
    small_classifier("er").save(file := tmp_path / "fish.esa")
    saved = load_state(file)
    save_state(saved | {"settings": saved["settings"] | {setting: 10**9}}, file)
    with pytest.raises(ValueError, match=f"{setting} cannot be 1000000000"):
        esa.Classifier.load(file)


def test_a_file_is_on_the_disk_before_it_replaces_another(file, monkeypatch):
    synced, before = [], file.stat().st_ino
    monkeypatch.setattr(os, "fsync", lambda opened: synced.append((os.fstat(opened).st_ino, file.stat().st_ino)))
    esa.Classifier.load(file).save(file)
    after = file.stat().st_ino
    assert synced == [(after, before), (file.parent.stat().st_ino, after)]


def test_a_share_that_refuses_permissions_still_takes_a_model(file, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    file.chmod(0o600)
    for name in ("chmod", "chown"):
        monkeypatch.setattr(os, name, refuse)
    small_classifier().save(file)
    assert esa.Classifier.load(file).classes == [] and file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["split.csv", "images.npz", "t.tex", "t_numbers.csv", "fish.esa"])
def test_no_call_replaces_a_file_that_it_did_not_write(toy_file, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError, match=name):
        esa.export_split(toy_experiment(toy_file), tmp_path)
        tables.export({"t": pd.DataFrame({"A": ["1.0"]})}, tmp_path)
        small_classifier().save(tmp_path / "fish.esa")
    assert (tmp_path / name).read_text() == "mine"

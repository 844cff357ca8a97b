"""The `esa` command, as a scheduled job and a person would use it."""

import errno
import io
import os
import re
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

from esa import Classifier
from esa.classifier.cli import main
from esa.engine import state
from tests.toys import ROOT, write_images

NEW = "learn fish.esa january --new --method slda --options filters=4"


@pytest.fixture
def esa(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_images(Path("january"), {"cod0": 100, "eel1": 60})
    write_images(Path("february"), {"eel1": 10, "pike5": 10}, 1)

    def call(line, code=0):
        assert main(line.split()) == code
        return capsys.readouterr()

    call(NEW)
    return call


@pytest.mark.parametrize(("flag", "says"), [("--help", "learn"), ("--version", f"esa {version('esa')}")])
def test_help_and_version_do_not_load_torch(flag, says):
    code = "import sys, atexit; from esa.classifier.cli import main\n"
    code += f"atexit.register(lambda: print('torch' in sys.modules)); main([{flag!r}])"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert says in printed and printed.endswith("False\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (NEW, "exists"),
        ("learn fihs.esa february", "add --new"),
        ("learn fish.esa march", "no folder"),
        ("predict fish.esa february --sort-into january", "not empty"),
        ("predict fish.esa february --sort-into february/sorted", "lies within"),
        ("predict fish.esa fish.esa", "no usable image"),
        ("drop fish.esa cod", "Did you mean 'cod0'"),
        ("undo fish.esa", "nothing to undo"),
        ("info january", "no model file"),
    ],
)
def test_a_slip_gives_one_line_and_changes_nothing(esa, line, cause):
    before = Path("fish.esa").read_bytes()
    printed = esa(line, code=1)
    assert cause in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert Path("fish.esa").read_bytes() == before


def test_a_dry_run_saves_nothing_and_strict_notices_a_skipped_file(esa):
    Path("february/eel1/broken.jpg").touch()
    assert "New classes: pike5" in esa("learn fish.esa february --dry-run").out
    assert Classifier.load("fish.esa").classes == ["cod0", "eel1"]
    assert esa("learn fish.esa february --strict", code=3).err.count("broken.jpg") == 1
    assert "learned january" in (shown := esa("info fish.esa").out) and "learned february" in shown


@pytest.mark.parametrize("change", ["learn fish.esa february", "rename fish.esa cod0 eel1", "drop fish.esa cod0"])
def test_undo_takes_back_the_last_change_and_no_other(esa, change):
    before = Path("fish.esa").read_bytes()
    esa(change)
    if change.startswith("learn"):
        assert "Nothing was saved" in esa(change).out
    esa("undo fish.esa")
    assert Path("fish.esa").read_bytes() == before
    esa("undo fish.esa", code=1)
    esa(change)
    Classifier.load("fish.esa").save("fish.esa")
    esa("undo fish.esa", code=1)


def test_sorted_images_can_be_fixed_and_learned(esa):
    shutil.copytree("february/eel1", "february/again")
    table = pd.read_csv(io.StringIO(esa("predict fish.esa february").out))
    assert table[table["path"].str.contains("pike")]["unfamiliar"].mean() > 0.5
    esa("predict fish.esa february --sort-into sorted")
    assert len(list(Path("sorted").rglob("*.png"))) == len(list(Path("february").rglob("*.png"))) == 30
    assert "New classes: none" in esa("learn fish.esa sorted --dry-run").out
    Path("sorted/pike5").mkdir()
    for file in Path("sorted/_unfamiliar").rglob("1?.png"):
        file.rename(Path("sorted/pike5", file.name))
    assert "New classes: pike5" in esa("learn fish.esa sorted").out


def test_correct_and_evaluate(esa):
    Path("january/cod0/0.png").rename("january/eel1/0.png")
    assert "1 from 'cod0' to 'eel1'" in esa("correct fish.esa january").out
    assert "Accuracy: 50.0% of 20 images" in esa("evaluate fish.esa february --output report").out
    assert Path("report/confusion.png").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("learn fish.esa february --method esa", "goes with --new"),
        ("learn new.esa february --new --method sdla", "Did you mean 'slda'"),
        ("learn new.esa february --new --options resolution=224", "needs pretrained weights"),
        ("learn new.esa february --new --hold-out -1", "hold_out cannot be"),
        ("evaluate fish.esa february --level 0", "--level cannot be"),
        ("predict fish.esa february --output fish.esa", ".csv"),
        ("predict fish.esa february --unsure-below 50", "less than or equal to 1"),
        ("export fish.esa fish.esa", ".onnx"),
    ],
)
def test_a_wrong_argument_has_its_own_code(esa, line, cause):
    printed = esa(line, code=2)
    assert cause in printed.err and printed.err.count("\n") == 1


def test_a_wrong_device_is_no_damage(esa, monkeypatch):
    monkeypatch.setenv("ESA_DEVICE", "gpu")
    assert esa("predict fish.esa february", code=1).err.startswith("esa: ESA_DEVICE is 'gpu'")


def failing(code):
    class Failing(io.StringIO):
        def write(self, _):
            raise OSError(code, os.strerror(code))

    return Failing()


@pytest.mark.parametrize(
    "stream",
    [
        lambda: failing(errno.EPIPE),
        lambda: failing(errno.ENOSPC),
        lambda: io.TextIOWrapper(io.BytesIO(), "cp1252"),
        lambda: None,
    ],
    ids=["closed pipe", "full disk", "narrow encoding", "no stream"],
)
def test_the_code_tells_what_became_of_the_model_whatever_became_of_the_report(esa, stream):
    write_images(Path("february"), {"Eel1": 3, "μ-algae6": 3}, 2)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("stdout", "stderr"):
            patch.setattr(sys, name, stream())
        codes = [main(f"learn fish.esa {month}".split()) for month in ("march", "february")]
    assert codes == [1, 0] and "μ-algae6" in Classifier.load("fish.esa").classes


def test_a_report_that_was_the_whole_job_fails_if_it_is_lost(esa):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", failing(errno.ENOSPC))
        assert main(["info", "fish.esa"]) == 1


def test_an_interrupt_during_the_commit_waits(esa, monkeypatch):
    save = Classifier.save
    monkeypatch.setattr(Classifier, "save", lambda *given: [save(*given), signal.raise_signal(signal.SIGINT)])
    assert "Saved" in esa("learn fish.esa february").out
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_month_of_which_nothing_can_be_learned_fails(esa):
    shutil.copytree("january/cod0", "march/eel1")
    assert "already learned as 'cod0'" in esa("learn fish.esa march", code=1).err


def fill_the_disk(*_):
    raise OSError(errno.ENOSPC, "No space left")


def test_a_failed_save_spends_no_undo_and_undo_rescues_a_damaged_model(esa):
    first = Path("fish.esa").read_bytes()
    esa("learn fish.esa february")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(state, "save_file", fill_the_disk)
        assert "fish.esa" in esa("drop fish.esa cod0", code=1).err
    esa("undo fish.esa")
    assert Path("fish.esa").read_bytes() == first
    esa("learn fish.esa february")
    os.truncate("fish.esa", 1000)
    assert "esa undo" in esa("info fish.esa", code=1).err
    esa("undo fish.esa")
    assert Path("fish.esa").read_bytes() == first


def test_no_copy_of_a_private_model_is_less_private(esa):
    esa("learn fish.esa february")
    Path("fish.esa").chmod(0o600)
    for line in ("undo fish.esa", "learn fish.esa february"):
        esa(line)
        assert {file.stat().st_mode & 0o777 for file in Path().glob("*fish.esa*")} == {0o600}
    Classifier.load("fish.esa").save("next.esa")
    assert Path("next.esa").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("line", "mine"),
    [
        ("evaluate fish.esa february --output out", "out/classes.csv"),
        ("evaluate fish.esa february --output out", "out/errors.png"),
        ("predict fish.esa february --output out/a.csv", "out/a.csv"),
        ("export fish.esa out/a.onnx", "out/a.onnx"),
    ],
)
def test_no_output_replaces_a_persons_file(esa, line, mine):
    Path("out").mkdir()
    Path(mine).write_text("mine")
    assert "may hold your edits" in esa(line, code=1).err
    assert [file.read_text() for file in Path("out").iterdir()] == ["mine"]


@pytest.mark.parametrize("existed", [False, True])
def test_sorting_is_whole_or_absent_and_can_be_repeated(esa, existed):
    if existed:
        Path("sorted").mkdir()
    copies = iter([shutil.copyfile] * 5 + [fill_the_disk])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shutil, "copyfile", lambda *given: next(copies)(*given))
        esa("predict fish.esa february --sort-into sorted", code=1)
    assert Path("sorted").exists() == existed and not list(Path().glob("sorted/*")) + list(Path().glob(".*partial"))
    esa("predict fish.esa february --sort-into sorted")
    assert len(list(Path("sorted").rglob("*.png"))) == 20


@pytest.mark.parametrize("names", [("Daphnia sp.", "<10um"), ("Cod", "cod"), ("_unsure", "aux"), ("a/b", "50%25")])
def test_any_class_is_sorted_and_learned_back_under_its_name(esa, names):
    for old, new in zip(("cod0", "eel1"), names, strict=True):
        assert main(["rename", "fish.esa", old, new]) == 0
    write_images(Path("march"), {"cod0": 10, "eel1": 10}, 3)
    esa("predict fish.esa march --sort-into sorted")
    folders = [each.name for each in Path("sorted").iterdir()]
    assert len({name.lower() for name in folders}) == len(folders) and not any(
        re.search(r"<|\.$", n) for n in folders
    )
    assert Classifier.load("fish.esa").learn("sorted").returning_classes == sorted(names)

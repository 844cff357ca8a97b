"""The `esa` command, as a scheduled job and a person would use it."""

import io
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from esa import Classifier
from esa_cli import main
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


def test_help_does_not_load_the_package():
    code = "import sys, atexit, esa_cli; atexit.register(lambda: print('esa' in sys.modules)); esa_cli.main(['-h'])"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).endswith("False\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (NEW, "exists"),
        ("learn fihs.esa february", "add --new"),
        ("learn fish.esa march", "no folder"),
        ("learn fish.esa february --method esa", "goes with --new"),
        ("predict fish.esa february --output fish.esa", ".csv"),
        ("predict fish.esa february --sort-into january", "not empty"),
        ("predict fish.esa february --sort-into february/sorted", "lies within"),
        ("predict fish.esa fish.esa", "no usable image"),
        ("drop fish.esa cod", "Did you mean 'cod0'"),
        ("export fish.esa fish.esa", ".onnx"),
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

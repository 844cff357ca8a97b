"""Which files a folder or a CSV list holds, and which class each is in."""

import random
import unicodedata
from pathlib import Path

import pandas as pd
import pytest

from esa.images.folders import labelled_files, unlabelled_files
from esa.images.names import similar_names
from esa.plumbing.csvfile import write_csv


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("folders", "known", "right"),
    [
        ("train/cod train/eel test", [], "train"),
        ("train/cod val/cod test/cod", [], "train"),
        ("train test", [], "train"),
        ("seg_train/seg_train/cod seg_train/seg_train/eel seg_test/cod seg_pred", [], "seg_train/seg_train"),
        ("Training/cod Training/eel unlabelled", [], "Training"),
        ("2025-02/cod", ["cod"], "2025-02"),
        ("a/b/cod a/b/pike", ["cod"], "a/b"),
        ("export/cod export/eel", [], "export"),
        ("2025-01/cod 2025-02/eel", [], "2025-01"),
    ],
)
def test_a_folder_too_high_is_refused_and_the_right_one_named(tmp_path, folders, known, right):
    touch(tmp_path, "notes/read me.txt", *(f"{folder}/1.png" for folder in folders.split()))
    with pytest.raises(ValueError) as caught:
        labelled_files(tmp_path, known)
    assert f"such as {tmp_path / right}." in str(caught.value)


def test_a_known_classs_own_folder_is_refused(tmp_path):
    touch(tmp_path, "cod/camera1/1.png", "cod/camera2/1.png")
    with pytest.raises(ValueError, match="is itself a class"):
        labelled_files(tmp_path / "cod", ["cod"])


@pytest.mark.parametrize(
    ("folders", "known"),
    [
        ("cod/camera1 cod/camera2 eel/camera1", []),
        ("cod/camera1", []),
        ("pike/camera1 pike/camera2", ["cod"]),
        ("train", ["bus"]),
        ("train/camera1 bus/camera1", []),
        ("bullet_train test_tube cod eel pike", []),
        ("2019 2020", []),
        ("cod/eel", ["cod", "eel"]),
    ],
)
def test_classes_may_have_folders_of_their_own_and_awkward_names(tmp_path, folders, known):
    touch(tmp_path, *(f"{folder}/1.png" for folder in folders.split()))
    assert {label for _, label in labelled_files(tmp_path, known)} == {f.split("/")[0] for f in folders.split()}


@pytest.mark.parametrize(
    "rows",
    [
        ['a.png,"cod', *["b.png,eel"] * 26],
        ['a.png,"cod', *["b.png,eel"] * 20_000],
        ['a.png,"cod', "b.png,eel", 'c.png,eel"'],
        ['a.png,cod,"big', "b.png,eel"],
        ['a.png,cod,"big', 'b.png,eel,5"', "c.png,eel,"],
    ],
)
def test_an_open_quote_is_refused_with_its_line(tmp_path, rows):
    (tmp_path / "list.csv").write_text("\n".join(["path,label,note", "x.png,cod", "y.png,cod", *rows]))
    with pytest.raises(ValueError, match="line 4: a quote opens"):
        labelled_files(tmp_path / "list.csv")


def test_a_note_may_have_several_lines(tmp_path):
    (tmp_path / "list.csv").write_text('path,label,note\na.png,cod,"seen twice\nblurred, dark"\nb.png,eel,\n')
    assert [label for _, label in labelled_files(tmp_path / "list.csv")] == ["cod", "eel"]


@pytest.mark.parametrize(
    ("name", "cause"), [("month.zip", "an archive"), ("list.xlsx", "a workbook"), ("cod.JPG", "one image")]
)
def test_another_kind_of_file_is_called_what_it_is(tmp_path, name, cause):
    with pytest.raises(ValueError, match=cause):
        labelled_files(touch(tmp_path, name) / name)


@pytest.mark.parametrize(
    ("typed", "retyped"),
    [
        *(("1", "1.0"), ("2.10", "2.1"), ("007", "7"), ("1E5", "1.00E+05"), ("2.50", "2,5"), ("true", "TRUE")),
        *(("1-2", "02-Jan"), ("1-2", "1-Feb"), ("3/4", "04/03/2025"), ("SEPT2", "2-Sep"), ("1-20", "Jan-20")),
    ],
)
def test_a_label_that_a_spreadsheet_retyped_is_paired_with_the_original(typed, retyped):
    assert similar_names([retyped], ["cod", typed]) == [(retyped, typed)]


def test_other_numbers_and_short_words_are_other_classes():
    assert similar_names(["1", "2", "10", "1-2", "2-1", "1.5", "15", "house", "mouse", "may", "5"]) == []


def test_invisible_differences_make_no_new_class(tmp_path):
    (tmp_path / "list.csv").write_text("path,label\na,sea\xa0bass\nb,sea bass\u200b\n", encoding="utf-8")
    assert {label for _, label in labelled_files(tmp_path / "list.csv")} == {"sea bass"}
    assert {label for _, label in labelled_files(tmp_path / "list.csv", ["sea\xa0bass"])} == {"sea\xa0bass"}


def test_accents_are_marked_for_excel_and_plain_text_is_not(tmp_path):
    for label, start in (("émeu", b"\xef\xbb\xbflabel"), ("emu", b"label")):
        write_csv(pd.DataFrame({"label": [label]}), tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_bytes().startswith(start)


def test_a_path_from_another_system_finds_its_file(tmp_path):
    on_disk = unicodedata.normalize("NFD", "été/Émeu.JPG")
    (touch(tmp_path, on_disk) / "list.csv").write_text("path\nété/Émeu.JPG\nété\\émeu.jpg\n", encoding="utf-8")
    assert unlabelled_files(tmp_path / "list.csv") == [tmp_path / on_disk] * 2


PIECES = ["a", "B", "7", "é", "e\u0301", " ", ",", ";", '"', "'", "\\", "=", "-", "\t", "魚"]


@pytest.mark.parametrize("seed", range(20))
def test_any_names_in_a_folder_come_back_from_it_and_from_its_list(tmp_path, seed):
    random_ = random.Random(seed)

    def name(start):
        return f"{''.join(random_.choices(PIECES, k=2))}{start}{''.join(random_.choices(PIECES, k=3))}x"

    files = {Path(name(index % 3), f"{name(index)}.png") for index in range(8)}
    listing = labelled_files(touch(tmp_path / "in", *files))
    assert {file for file, _ in listing} == {tmp_path / "in" / file for file in files}
    rows = [(str(file.relative_to(tmp_path / "in")), label) for file, label in listing]
    write_csv(pd.DataFrame(rows, columns=["path", "label"]), tmp_path / "in" / "list.csv")
    assert labelled_files(tmp_path / "in" / "list.csv") == listing


@pytest.mark.parametrize("seed", range(20))
def test_stray_marks_in_a_list_lose_no_row_in_silence(tmp_path, seed):
    random_ = random.Random(seed)
    for _ in range(25):
        rows = [f"{index}.png,cod,note" for index in range(8)]
        for row in random_.choices(range(8), k=random_.randint(1, 3)):
            at = random_.choice([0, 6, 9, 10, len(rows[row])])
            rows[row] = rows[row][:at] + random_.choice('""\'; ') + rows[row][at:]
        (tmp_path / "list.csv").write_text("\n".join(["path,label,note", *rows]))
        try:
            assert len(labelled_files(tmp_path / "list.csv")) == 8, rows
        except ValueError as error:
            assert "list.csv, line" in str(error)


@pytest.mark.parametrize(
    ("folders", "level", "classes"),
    [
        ("Fruit/Apple/Granny-Smith Packages/Milk", 3, "Granny-Smith Milk"),
        ("Fruit/Apple/Granny-Smith Fruit/Kiwi Packages/Milk", 2, "Apple Kiwi Milk"),
        ("north/cod north/eel south/cod south/eel", 2, "cod eel"),
        ("north/0 north/1 south/0", 2, "0 1"),
        ("site1/otu1 site1/otu2 site2/otu1", 2, "otu1 otu2"),
        ("north/cam1/cod north/cam2/eel south/cam1/cod", 3, "cod eel"),
        ("cod/left cod/right eel/left", 1, "cod eel"),
    ],
)
def test_folders_that_could_be_groups_are_refused_until_a_level_is_given(tmp_path, folders, level, classes):
    touch(tmp_path, *(f"{folder}/1.png" for folder in folders.split()))
    with pytest.raises(ValueError, match=r"--level 1 for .* --level 2 for"):
        labelled_files(tmp_path)
    assert {label for _, label in labelled_files(tmp_path, level=level)} == set(classes.split())


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("File,RelativePath,Class\n1.png,a,cod\n1.png,b\\c,eel", None),
        ("file,site,label\n1.png,a,cod\n1.png,b/c,eel", None),
        ("path,folder,label\na/1.png,a,cod\nb/c/1.png,b/c,eel", None),
        ("img_file_name\tobject_annotation_category\n[t]\t[t]\na/1.png\tcod\nb/c/1.png\teel", None),
        ("a/1.png,cod\nb/c/1.png,eel", None),
        ("\ncod;a/1.png;\neel;b/c/1.png;", None),
        ("a/1.png, 7, cod\nb/c/1.png, 8, eel", "1,3"),
        ("Foto;Soort\na/1.png;cod\nb/c/1.png;eel", "1,2"),
        ("Foto,label,Echte soort\na/1.png,x,cod\nb/c/1.png,y,eel", "foto, Echte soort"),
        ("path,truth,label\na/1.png,cod,eel\nb/c/1.png,eel,cod", None),
    ],
)
def test_other_programs_lists_give_the_right_files_and_labels(tmp_path, text, columns):
    (touch(tmp_path, "1.png", "a/1.png", "b/c/1.png") / "list.csv").write_text(text)
    expected = [(tmp_path / "a/1.png", "cod"), (tmp_path / "b/c/1.png", "eel")]
    assert labelled_files(tmp_path / "list.csv", columns=columns) == expected
    assert unlabelled_files(tmp_path / "list.csv", columns) == [file for file, _ in expected]


@pytest.mark.parametrize("text", ["1.png,7,cod", "Foto,Soort\n1.png,cod", "path,label,True label\n1.png,cod,eel"])
def test_a_list_whose_columns_are_not_plain_asks_for_them(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(ValueError, match="--columns"):
        labelled_files(tmp_path / "list.csv")


def test_ecotaxas_own_guesses_are_no_labels(tmp_path):
    header = "img_file_name,object_annotation_category,object_annotation_status"
    (tmp_path / "list.csv").write_text(f"{header}\n1.png,cod,validated\n2.png,eel,predicted")
    assert [label for _, label in labelled_files(tmp_path / "list.csv")] == ["cod", ""]


@pytest.mark.parametrize(
    "names",
    [
        ("cell_typeD", "cell_typeE"),
        ("typeD", "typeE"),
        ("nauplius II", "nauplius III"),
        ("<10um", ">10um"),
        ("CD4+", "CD4-"),
        ("calanoid_f", "calanoid_m"),
        ("field mouse", "field house"),
        ("type S", "type"),
    ],
)
def test_names_that_differ_in_a_code_are_distinct(names):
    assert similar_names(names) == []

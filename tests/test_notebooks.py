"""Parameters as papermill hands them over, and the form in which notebooks are committed."""

import re

import nbformat
import pandas as pd
import papermill
import pytest

from esa.notebook import Chapter
from esa.notebook.page import Page
from esa.notebook.parameters import published
from tests.toys import ROOT, run_notebook
from tools import notebooks

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
DEFAULTS = {"dataset": ["cifar100"], "methods": ["esa"], "seeds": [1], "overlap": [0.3], "memory": ["default"]}
DEFAULTS |= {"imbalance": ["default"], "options": {}, "recompute": False, "workers": 1, "scheduler": ""}
DEFAULTS |= {"recipe": "cpu"}


def chapter(**given):
    cells = ["\n".join(f"{name} = {value!r}" for name, value in each.items()) for each in (DEFAULTS, given)]
    return Chapter(DEFAULTS | given | {"In": ["", cells[0], "# Parameters\n" + cells[1]]})


@pytest.mark.parametrize("seeds", ["1,2,3", "[1, 2, 3]", " 1, 2, 3, ", [1, 2, 3], "1,2,3,1"])
def test_a_list_can_be_typed_in_any_usual_way(seeds):
    assert chapter(seeds=seeds).seeds == [1, 2, 3]


def test_typed_values_get_their_types():
    given = chapter(recompute="false", overlap="0.2,0.5", imbalance=None, options="lr=1e-3, epochs=2")
    assert given.values["recompute"] is False and given.values["scheduler"] is None
    assert [(each.overlap, each.imbalance) for each in given.experiments()] == [(0.2, None), (0.5, None)]
    assert given.experiments()[0].options == {"lr": 0.001, "epochs": 2}
    assert not given.as_published


def edited_by_hand(line, **left_by_other_cells):
    usual = "\n".join(f"{name}: object = {value!r}" for name, value in published("table3").items())
    exec(cell := f"{usual}\n{line}", namespace := dict(left_by_other_cells))
    return Chapter(namespace | {"In": ["", usual, "oops(", cell]}, "table3")


def test_editing_the_cell_of_parameters_works_as_papermill_does():
    assert edited_by_hand("", rows={}, columns=[]).as_published
    assert edited_by_hand("overlap = [0.5]").given == ["overlap"]
    assert edited_by_hand("workers = 2").asks_for_the_books_runs
    with pytest.raises(ValueError, match="Did you mean 'overlap'"):
        edited_by_hand("overlp = 0.5")


def test_a_method_may_be_named_as_the_tables_print_it():
    assert chapter(methods="DER++,derpp,ESA+,Replay,DER").methods == ["derpp", "esa_plus", "er_balanced", "der"]


def assert_reads_whole_without_the_books_datasets(path):
    """Every section shows something, and no prose names a dataset that did not run."""
    sections = [[]]
    for cell in nbformat.read(path, 4).cells:
        sections += [[]] if cell.cell_type == "markdown" and "## " in cell.source else []
        sections[-1] += cell.get("outputs", [])
        said = [each.data.get("text/markdown", "") for each in cell.get("outputs", []) if "data" in each]
        assert not re.search("CIFAR|MNIST", "".join(said) or cell.source * (cell.cell_type == "markdown"))
    assert all(sections[1:])


def test_only_a_changed_experiment_leaves_the_books_runs():
    assert chapter(workers=2, recompute=True).asks_for_the_books_runs
    assert not chapter(workers=2, overlap=0.5).asks_for_the_books_runs


def test_an_option_goes_only_to_the_methods_that_have_it():
    experiments = chapter(methods="esa,derpp", options={"beta": 2}).experiments()
    assert [each.options for each in experiments] == [{}, {"beta": 2}]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"memroy": 200}, "Did you mean 'memory'"),
        ({"overlap": 50}, "write 0.5"),
        ({"methods": "esa,icral"}, "Did you mean 'icarl'"),
        ({"dataset": "CIFAR-100"}, "Did you mean 'cifar100'"),
        ({"options": "epoch=2"}, "Did you mean 'epochs'"),
        ({"options": "lr 0.1"}, "Write them as"),
        ({"recompute": "maybe"}, "recompute cannot be"),
        ({"workers": 0}, "workers cannot be"),
        ({"seeds": ""}, "seeds is empty"),
    ],
)
def test_a_bad_parameter_fails_with_the_fix(given, message):
    with pytest.raises(ValueError, match=message):
        chapter(**given)


def test_checking_the_book_never_trains_a_missing_run(monkeypatch):
    monkeypatch.setenv("ESA_STORED_ONLY", "1")
    given = chapter(overlap=0.2)
    with pytest.raises(LookupError, match="make results"):
        given.sweep(given.experiments())


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_committed_as_run_with_its_defaults(path):
    code = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1)), "nbval skips unrun cells"
    assert "parameters" in code[0].metadata.tags
    assert not any("injected-parameters" in cell.metadata.get("tags", []) for cell in code)
    assert re.search(rf'\(globals\(\)(, "{path.stem}"|\))', code[1].source), "parameters are checked first"
    defaults = notebooks.defaults_of(path.stem)
    assert defaults == published(path.stem), "run: make notebooks"
    assert set(papermill.inspect_notebook(path)) == set(defaults)
    assert set(defaults) <= set(Page(defaults).values), "a parameter goes unchecked"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_has_no_markup_that_only_the_book_can_show(path):
    prose = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    assert not re.findall(r"\{[\w:]+\}`|```\{", prose)


def test_papermill_trains_new_parameters_and_prints_and_exports_the_table(tmp_path, toy_file):
    quick = {"tasks": 3, "overlap": 0.5, "seeds": "1,2", "methods": "joint,esa", "options": "network=mlp,epochs=1"}
    finished = run_notebook("table3", tmp_path, dataset=toy_file, export=tmp_path / "tables", **quick)
    assert finished.returncode == 0, finished.stderr
    assert "Trained 4 runs and loaded 0." in finished.stderr
    exported = pd.read_csv(tmp_path / "tables" / "table3_A.csv", index_col="method")
    assert exported.loc["ESA"].item() in finished.stderr
    outputs = [each for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells for each in cell.get("outputs", [])]
    finding, tuning, *_ = [
        each.data["text/markdown"] for each in outputs if "text/markdown" in each.get("data", {})
    ]
    assert f"ESA reaches {exported.loc['ESA'].item().split()[0]}%" in finding
    assert "ran without tuning" in tuning and "ran without tuning" in (tmp_path / "tables/table3_A.tex").read_text()
    assert_reads_whole_without_the_books_datasets(tmp_path / "out.ipynb")


@pytest.mark.parametrize("name", ["table2", "ablation_setting"])
def test_an_ablation_takes_a_small_dataset_and_a_method_file(name, tmp_path, toy_file):
    (tmp_path / "mine.py").write_text("from esa.methods.er import ER\n\nclass Mine(ER):\n    pass\n")
    quick = {"tasks": 2, "seeds": 1, "options": "network=mlp,epochs=1,lr=0.1"}
    finished = run_notebook(name, tmp_path, dataset=toy_file, methods="esa,mine.py", **quick)
    assert finished.returncode == 0, finished.stderr
    assert "mine.py" in finished.stderr
    assert_reads_whole_without_the_books_datasets(tmp_path / "out.ipynb")


@pytest.mark.parametrize(("name", "methods"), [("table3", "esa,icarl"), ("tuning", "slda")])
def test_a_notebook_takes_a_few_of_its_methods(name, methods, tmp_path, monkeypatch):
    monkeypatch.setenv("ESA_STORED_ONLY", "1")
    finished = run_notebook(name, tmp_path, methods=methods)
    assert finished.returncode == 0, finished.stderr
    assert "Trained 0 runs" in finished.stderr


def test_the_readmes_call_shows_the_deep_table_first_and_trains_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("ESA_STORED_ONLY", "1")
    finished = run_notebook("table3", tmp_path, overlap=0.5, export=tmp_path)
    assert finished.returncode == 0, finished.stderr
    deep, quick = (
        pd.read_csv(tmp_path / f"{name}.csv", index_col="method") for name in ("table3_deep", "table3_A")
    )
    assert "deep" in deep.columns[0] and "deep" not in quick.columns[0]
    assert finished.stderr.index(deep.loc["Joint"].iloc[0]) < finished.stderr.index(quick.loc["Joint"].iloc[0])


def test_papermill_fails_on_a_misspelled_parameter(tmp_path):
    finished = run_notebook("table3", tmp_path, overlp=0.5)
    assert finished.returncode == 1
    assert "Did you mean 'overlap'?" in finished.stderr

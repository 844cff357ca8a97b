"""Tables and comparisons, on runs whose figures are set by hand."""

import re
from dataclasses import replace

import pandas as pd
import pytest
from scipy.stats import ttest_1samp

import esa
from esa.report import compare, findings, tables
from esa.report.compare import Difference
from esa.runs.identity import identify
from esa_book.chapters import above_0, below_0, could_be_chance
from esa_book.exhibits import claims
from tests.toys import FIXTURES


def made_up(method="esa", seed=1, last=(30, 30), split=None, **fields):
    """Two tasks of one class each, with 100 test images per class. The first task ends at 90."""
    experiment = esa.Experiment(**{"dataset": "cifar100", "method": method, "seed": seed} | fields)
    return replace(
        esa.Run.load(FIXTURES / "run-1.json"),
        request=experiment.as_dict(),
        identity=identify(experiment),
        split_fingerprint=split or f"split {seed}",
        classes=["a", "b"],
        first_task=[1, 2],
        train_counts=[500, 2],
        test_counts=[100, 100],
        test_size=200,
        correct={"1": [90], "2": list(last)},
    )


def over_seeds(method, *accuracies, **fields):
    return [made_up(method, seed, (value, value), **fields) for seed, value in enumerate(accuracies, 1)]


def test_last_and_average_accuracy_are_told_apart():
    run = made_up()
    assert (run.accuracy, run.average_accuracy, run.forgetting) == (30, 60, 60)
    assert "last accuracy 30.00, average 60.00" in repr(run)
    row = tables.details([run]).iloc[0].map(str)
    assert (row["A (last)"], row["Average over tasks"]) == ("30.0", "60.0")
    assert tables.by_task([run]).iloc[0].map(str).to_dict() == {"Task 1": "90.0", "Task 2": "30.0"}


def test_a_and_i_are_means_and_sample_deviations_beside_the_posters():
    runs = over_seeds("joint", 50, 52, 54) + over_seeds("esa", 30, 33, 36)
    assert tables.beside_poster(runs, "A").loc["ESA"].map(str).tolist() == ["33.0 ± 3.0", "44.21 ± 0.68"]
    assert tables.beside_poster(runs, "I").loc["ESA"].map(str).tolist() == ["19.0 ± 1.0", "17.95 ± 0.54"]


def test_a_method_that_the_first_column_lacks_stands_above_the_rows_on_the_split():
    table = tables.beside_poster([made_up(), made_up(overlap=0.5), made_up("icarl", overlap=0.5)])
    assert table.index.tolist() == ["ESA", "iCaRL", "Training images", "Overall IF"]
    assert table.loc["iCaRL"].xs("ours", level=1).map(str).tolist() == ["–", "30.0"]


@pytest.mark.parametrize(
    ("fields", "columns"),
    [
        ({"overlap": 0.5}, ["ours", "poster's"]),
        ({"overlap": 0.4}, ["ours", "poster's (overlap guessed)"]),
        ({"overlap": 0.2}, ["ours"]),
        ({"memory": 500}, ["ours"]),
        ({"order": "shuffled"}, ["ours"]),
        ({"evaluate_on": "validation"}, ["ours"]),
    ],
)
def test_the_posters_figures_stand_only_beside_its_own_settings(fields, columns):
    assert tables.beside_poster([made_up(**fields)]).columns.get_level_values(1).tolist() == columns


def test_runs_on_different_splits_are_neither_averaged_nor_paired():
    ours, other = made_up(), made_up("er", split="another")
    with pytest.raises(ValueError, match="different data or splits"):
        tables.summary([ours, other])
    with pytest.raises(ValueError, match="different splits"):
        compare.paired([ours], [other])
    with pytest.raises(ValueError, match="two runs of ESA"):
        tables.summary([ours, made_up(options={"lr": 0.7})])


def test_a_setting_without_a_baseline_has_no_lead():
    runs = [made_up(dataset="cifar10"), made_up(), made_up("icarl", last=(40, 40))]
    assert claims.lead_over_baselines(runs).map(str).to_dict() == {"CIFAR-100": {"ESA less iCaRL": "-10.0"}}
    assert claims.lead_over_baselines(runs[:2]).empty


def test_a_paired_interval_is_students():
    difference = compare.paired(over_seeds("esa", 31, 42, 53), over_seeds("er", 30, 40, 50)[::-1])
    margin = 4.303 / 3**0.5
    assert (difference.mean, difference.low, difference.high) == pytest.approx(
        (2, 2 - margin, 2 + margin), abs=1e-3
    )


def test_a_check_needs_all_of_its_differences_on_one_side():
    above, across, below = Difference(2, 1, 3), Difference(1, -1, 3), Difference(-2, -3, -1)
    assert above_0(above, pd.Series([above])) and below_0(pd.DataFrame({"a": [below]}))
    assert could_be_chance(across, Difference.of([5]))
    assert not above_0(above, across) and not above_0(pd.DataFrame())


def test_a_users_method_is_set_against_every_other_and_the_subject_against_the_rest(tmp_path):
    (file := tmp_path / "mine.py").write_text("from esa.methods.er import ER\nclass Mine(ER):\n    pass\n")
    runs = over_seeds("joint", 60, 61) + over_seeds("er", 20, 22) + over_seeds("esa", 30, 33)
    leads = compare.leads(runs + over_seeds(file, 41, 42)).iloc[:, 0]
    assert leads.map(float).to_dict() == {"mine.py less ER": 20.5, "mine.py less ESA": 10, "ESA less ER": 10.5}
    assert list(compare.leads(over_seeds("bic", 5) + over_seeds("er", 4)).index) == ["BiC less ER"]


def test_an_exported_table_marks_its_best_cell_and_keeps_its_note(tmp_path):
    table = tables.summary(over_seeds("er", 20, 22) + over_seeds("esa", 30.5, 33))
    table.attrs["note"] = "On a_b, ER ran without tuning."
    tables.export({"t": table}, tmp_path)
    latex, numbers = (tmp_path / "t.tex").read_text(), pd.read_csv(tmp_path / "t_numbers.csv", index_col="row")
    assert re.findall(r"\\textbf\{([\d.]+)", latex) == ["31.8"] and r"On a\_b, ER ran without" in latex
    assert numbers.loc["ESA", "CIFAR-100"] == 31.75 and numbers["CIFAR-100, best"].tolist() == [False, True]
    assert (tmp_path / "t_note.txt").read_text() == "On a_b, ER ran without tuning.\n"


def test_a_p_value_is_the_t_tests():
    values = [0.4, 1.9, -0.3, 1.1, 0.8, 2.2]
    for null in (0, -1):
        assert Difference.of(values).p_value(null) == pytest.approx(ttest_1samp(values, null).pvalue)


def test_holm_steps_down_and_stops_at_the_first_miss():
    assert compare.holm([0.04, 0.01, 0.02]) == [True, True, True]
    assert compare.holm([0.04, 0.01, 0.03]) == [False, True, False]


def test_one_narrow_loss_among_many_comparisons_refutes_nothing():
    wins, narrow, clear = (Difference.of([centre - 1, centre + 1] * 3) for centre in (5, -1.3, -5))
    ties = [Difference.of([-1, 1] * 3)] * 9
    assert compare.judge([wins] * 10) == "reproduced"
    assert compare.judge([narrow]) == compare.judge([clear, *ties]) == "not reproduced here"
    assert compare.judge([narrow, *ties]) == compare.judge([wins, *ties]) == "cannot tell"
    starred = compare.starred(pd.DataFrame({"a": [clear, narrow], "b": ties[:2]}))
    assert [str(cell).endswith("*") for cell in starred.to_numpy().flat] == [True, False, False, False]


@pytest.mark.parametrize(("gap", "verdict"), [(0.5, "reproduced"), (1, "cannot tell"), (2, "not reproduced here")])
def test_a_match_is_judged_against_its_margin(gap, verdict):
    assert compare.judge([Difference.of([-gap - 0.1, -gap + 0.1] * 3)], margin=1) == verdict


def test_exported_text_stays_text(tmp_path):
    tables.export({"table": tables.summary({"=50% of a_b & $c": over_seeds("esa", 30, 32)})}, tmp_path)
    assert (tmp_path / "table.csv").read_text("utf-8-sig") == "method,CIFAR-100\n'=50% of a_b & $c,31.0 ± 1.4\n"
    assert r"=50\% of a\_b \& \$c & 31.0 $\pm$ 1.4 \\" in (tmp_path / "table.tex").read_text("utf-8")


def test_latex_gets_no_sign_that_pdflatex_refuses():
    latex = tables.to_latex(tables.summary({r"[τ ≥ 2] × é \input{x} <~^": over_seeds("esa", 30, 32)}))
    assert latex.isascii() and r"\tau" in latex and r"\input" not in latex and "\n[" not in latex


def test_only_runs_on_a_processor_count_towards_the_time():
    here, there = over_seeds("esa", 30, 32)
    there = replace(there, processor_seconds=1e6, made_with={"device": "a GPU"})
    assert tables.means([here, there], "seconds").iloc[0, 0] == here.processor_seconds


def test_a_gpus_host_is_not_taken_for_the_usual_processor():
    usual, slow = (
        replace(run, processor_seconds=seconds, made_with={"processor": name})
        for run, name, seconds in zip(over_seeds("esa", 30, 32), ("A", "B"), (1.0, 9.0), strict=True)
    )
    on_gpus = [
        replace(run, made_with={"device": "a GPU", "processor": "B"})
        for method in ("er", "bic")
        for run in over_seeds(method, 30, 32)
    ]
    assert tables.means([usual, slow, *on_gpus], "seconds").loc["ESA"].item() == 1


def test_joint_is_known_by_what_it_is_and_the_plain_one_is_the_reference():
    rows = {"Aided": over_seeds("joint", 70, options={"adjustment": 1}), "All at once": over_seeds("joint", 60)}
    rows |= {"Joint": over_seeds("er", 40), "Mine": over_seeds("esa", 30)}
    for runs in (rows, dict(reversed(rows.items()))):
        assert tables.summary(runs).attrs["best"] == {frozenset(("CIFAR-100", "Joint"))}
        assert tables.means(runs, "I").loc["Mine"].item() == 30
        assert "Joint leads with 40.0%. Mine is 10.0 points behind" in findings.standing(runs)

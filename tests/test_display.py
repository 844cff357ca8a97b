"""What a reader is shown: findings, marked tables, their files, and plots."""

import base64
import re
from dataclasses import replace

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from esa.notebook.outputs import figure_text, table_html
from esa.report import compare, figures, findings, tables
from esa.report.cells import Amount, as_numbers
from esa_book.exhibits import claims
from tests.test_report import made_up, over_seeds

CONTEST = over_seeds("joint", 50, 52) + over_seeds("icarl", 40, 44) + over_seeds("esa", 30, 32)


def test_a_finding_follows_the_runs():
    assert "iCaRL leads with 42.0%. ESA is 11.0 points behind, in place 2 of 2." in findings.standing(CONTEST)
    turned = over_seeds("icarl", 40, 44) + over_seeds("esa", 45, 47)
    assert "ESA leads with 46.0%. iCaRL follows, 4.0 points behind." in findings.standing(turned)
    assert "leads" not in findings.standing(over_seeds("joint", 50) + over_seeds("esa", 30))


@pytest.mark.parametrize(
    ("esa", "side"), [((50, 55, 52), "above 0"), ((30, 35, 32), "below 0"), ((30, 55, 41), "tell")]
)
def test_a_comparison_is_worded_by_its_interval(esa, side):
    runs = over_seeds("icarl", 40, 44, 42) + over_seeds("esa", *esa)
    assert findings.comparisons(claims.lead_over_baselines(runs)).endswith(f"{side}.")


def test_a_claim_without_its_methods_or_overlaps_has_no_evidence():
    assert claims.lead_over_baselines(over_seeds("icarl", 40)).empty
    assert claims.rise_with_overlap(CONTEST).empty and claims.rise_with_overlap(over_seeds("icarl", 40)).empty
    rise = claims.rise_with_overlap(over_seeds("esa", 35, 38, overlap=0.5) + over_seeds("esa", 30, 32))
    assert rise.loc["Overlap 0.5 less 0.3", "ESA"].mean == 5.5
    assert claims.rise_with_overlap(over_seeds("esa", 35, overlap=0.5, memory=500) + over_seeds("esa", 30)).empty


def test_a_users_name_stays_text_in_a_finding_a_table_and_its_file():
    runs = {"=<img src=x> *a* [b](c)": over_seeds("esa", 30, 32)}
    assert "=&lt;img src=x&gt; *a* [b](c) reaches" in MarkdownIt().render(findings.standing(runs))
    html = table_html(tables.summary(runs))
    assert "<img" not in html
    assert b"\n'=<img src=x>" in base64.b64decode(re.search(r'base64,(.*?)"', html)[1])


def test_the_best_incremental_method_is_marked_whichever_way_is_better():
    def marked(table):
        return re.findall("<b>(.*?)</b>", table_html(table))

    assert marked(tables.summary(CONTEST)) == marked(tables.summary(CONTEST).T) == ["42.0"]
    assert marked(tables.beside_poster(CONTEST, "A")) == ["42.0"]
    assert marked(tables.beside_poster(CONTEST, "I")) == ["9.0"]
    assert marked(tables.summary(over_seeds("esa", 30))) == []
    assert marked(tables.beside_poster(over_seeds("esa", 30) + over_seeds("er", 20), "I")) == [], "I needs Joint"


def test_a_tables_file_holds_means_deviations_and_intervals_as_numbers():
    cells = {"A": [Amount(31, 1.4), "–"], "Gain": [compare.Difference(-1.2, -2, 0.4), 1500], "Why": ["007", "1"]}
    numbers = as_numbers(pd.DataFrame(cells, ["x", "y"])).set_index("row")
    expected = {"A": 31, "A, sd": 1.4, "Gain": -1.2, "Gain, low": -2, "Gain, high": 0.4, "Why": "007"}
    assert numbers.loc["x"].to_dict() == expected
    assert numbers.loc["y", "Gain"] == 1500 and pd.isna(numbers.loc["y", "A"])


def test_the_choice_of_method_respects_both_limits():
    runs = [
        replace(made_up(method, last=(accuracy, accuracy)), kept_bytes=size * 1e6, processor_seconds=seconds)
        for method, accuracy, size, seconds in [("joint", 99, 1, 1), ("esa", 30, 5, 9), ("slda", 50, 20, 90)]
    ]
    choice = tables.best_within(runs, megabytes=(1, 10, 30), seconds=(10, 100)).to_numpy().tolist()
    assert choice == [["–", "–"], ["ESA: 30.0", "ESA: 30.0"], ["ESA: 30.0", "SLDA: 50.0"]]


def test_times_come_from_the_usual_processor_where_a_row_has_runs_on_it():
    def timed(method, seed, processor, seconds):
        return replace(made_up(method, seed), made_with={"processor": processor}, processor_seconds=seconds)

    runs = [timed("esa", 1, "fast", 10), timed("esa", 2, "slow", 30), timed("er", 1, "fast", 8)]
    runs += [timed("icarl", 1, "fast", 9), timed("bic", 1, "slow", 40)]
    assert tables.means(runs, "seconds").iloc[:, 0].tolist() == [10, 8, 9, 40]


@pytest.mark.parametrize("plot", [figures.accuracy_by_task, figures.final_accuracy, figures.accuracy_against_cost])
def test_a_plots_text_changes_with_its_data_so_that_nbval_notices(plot):
    assert figure_text(plot(CONTEST)) == figure_text(plot(CONTEST))
    assert figure_text(plot(CONTEST)) != figure_text(plot([*CONTEST[:-1], made_up("esa", 2, (32, 33))]))


@pytest.mark.parametrize("methods", [["er", "esa"], ["er", "ewc", "bic", "rm", "icarl", "esa"]])
def test_every_line_is_named_in_words_and_panels_share_a_scale(methods):
    runs = [
        made_up(method, last=(height, height), dataset=dataset)
        for dataset, height in (("mnist", 80), ("cifar100", 30))
        for method in methods
    ]
    panels = figures.accuracy_by_task(runs).axes
    words = [text.get_text() for panel in panels for text in (panel.title, *panel.texts)]
    assert all(words.count(name) == 2 for name in tables.means(runs).index)
    assert len({panel.get_ylim() for panel in panels}) == 1
    assert len({panel.get_xlim() for panel in figures.final_accuracy(runs).axes}) == 1

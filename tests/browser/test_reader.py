"""What a reader does: find a result, look up a term, check a figure and take a table away."""

import pandas as pd
import pytest

CELLS = """section => [...section.querySelectorAll('table.dataframe tbody tr')]
    .flatMap(row => [...row.cells].slice(1)
        .map(cell => `${row.cells[0].textContent}: ${cell.textContent.replace(' *', '')}`))"""


def visit(tab, url, width=1280):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(url)


def top(tab, selector):
    return tab.locator(selector).first.bounding_box()["y"]


def test_the_front_page_opens_with_a_picture_and_spells_esa_out(tab, site):
    visit(tab, site + "notebooks/verdict.html")
    assert top(tab, "article img") < 400
    assert "Expert-and-Samples-Aware" in tab.inner_text("article")


@pytest.mark.parametrize("page", ["table1", "table2", "table3", "beyond", "lake"])
def test_a_table_begins_on_the_first_screen_and_its_set_up_comes_last(tab, site, page):
    visit(tab, f"{site}notebooks/{page}.html")
    assert top(tab, "table.dataframe") < 700
    assert top(tab, ".tag_parameters") > tab.locator("a.csv:visible").last.bounding_box()["y"]


def test_every_figure_of_a_verdict_stands_in_the_sections_that_it_links_to(tab, site):
    visit(tab, site + "notebooks/verdict.html")
    claims = [
        (
            section.evaluate(CELLS),
            [link.evaluate("a => a.href") for link in section.locator("a[href*='.html#']:not(.term)").all()],
        )
        for section in tab.locator("section > section:has(a[download^=claim])").all()
    ]
    assert len(claims) == 6
    for figures, links in claims:
        evidence = set()
        for link in links:
            tab.goto(link)
            evidence.update(tab.locator(f"section#{link.split('#')[1]}").evaluate(CELLS))
        assert figures and set(figures) <= evidence, links


def test_the_front_pages_tables_repeat_the_chapters_figures(tab, site):
    def figures(page, position=0):
        visit(tab, f"{site}notebooks/{page}.html")
        return {cell for cell in tab.locator(".figures").nth(position).evaluate(CELLS) if "±" in cell}

    deep, quick = figures("verdict"), figures("verdict", 1)
    visit(tab, site + "notebooks/beyond.html")
    of_additions = tab.locator("section#tandem").evaluate(CELLS)
    assert deep and deep <= figures("table1") | figures("table3") | set(of_additions)
    assert quick and quick <= figures("beyond")


def test_a_table_marks_esa_and_the_best_and_downloads_as_numbers(tab, site):
    visit(tab, site + "notebooks/table1.html")
    section = tab.locator("section#with-the-quick-recipe")
    with tab.expect_download() as download:
        section.locator("a.csv").first.click()
    numbers = pd.read_csv(download.value.path(), index_col="row")
    table = section.locator("table.dataframe").first
    mean, deviation = numbers.loc["ESA", ["MNIST, ours", "MNIST, ours, sd"]]
    assert table.locator("tr.esa td").first.inner_text() == f"{mean:.1f} ± {deviation:.1f}"
    best = numbers["MNIST, ours"].drop(["Joint", "Training images", "Overall IF"]).max()
    assert table.locator("td:nth-child(2) b").first.inner_text() == f"{best:.1f}"
    assert tab.locator(".remake pre").first.inner_text().strip() == "papermill notebooks/table1.ipynb out.ipynb"


def test_a_plot_opens_larger_on_a_tap(tab, site):
    visit(tab, site + "notebooks/table1.html", width=390)
    plot = tab.locator(".cell_output img").first
    plot.click()
    assert tab.locator("dialog.larger img").bounding_box()["width"] > 2 * plot.bounding_box()["width"]


@pytest.mark.parametrize(
    ("page", "term"),
    [("notebooks/verdict", term) for term in ("task", "head", "exemplar", "long-tail")]
    + [("book/methods/icarl", "herding")],
)
def test_a_term_links_to_the_glossary(tab, site, page, term):
    visit(tab, f"{site}{page}.html")
    assert tab.locator(f"article a.term[href$='glossary.html#{term}']").count() == 1


def found(tab, site, query):
    visit(tab, f"{site}search.html?q={query}")
    tab.wait_for_function(
        "() => /found|did not match/.test(document.querySelector('.search-summary')?.textContent)"
    )
    return [link.get_attribute("href") for link in tab.locator("ul.search > li > a").all()]


@pytest.mark.parametrize(
    ("query", "page"),
    [
        ("Classifier", "book/own_images"),
        ("overlap", "notebooks/splits"),
        ("herding", "book/methods/icarl"),
        ("iCaRL", "book/methods/icarl"),
    ],
)
def test_search_puts_the_explaining_page_first(tab, site, query, page):
    assert found(tab, site, query)[0].startswith(f"{page}.html")


def test_search_skips_code_and_outputs(tab, site):
    assert not any("table1" in link for link in found(tab, site, "scheduler"))

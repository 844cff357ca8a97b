"""What must hold on every page of the built book, wide and narrow."""

from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from sphinx_external_toc.parsing import parse_toc_yaml

from tests.toys import BOOK, ROOT

PAGES = [f"{name}.html" for name in parse_toc_yaml(ROOT / "_toc.yml")]
WIDTHS = (1280, 390)

# The sidebar slides after a resize. Until it rests, a script sees layouts that are never painted.
AT_REST = "() => Promise.allSettled(document.getAnimations().map(each => each.finished)).then(() => null)"
BROKEN_IMAGES = "() => [...document.images].filter(image => !image.naturalWidth).map(image => image.src)"
UNRENDERED_FORMULAS = """() => [...document.querySelectorAll('article .math')]
    .filter(each => !each.querySelector('mjx-container') || each.querySelector('mjx-merror'))
    .map(each => each.textContent)"""
# What is wider than the page must lie in a box that scrolls.
CUT_OFF = """() => {
    const edge = document.querySelector('article').getBoundingClientRect().right + 2;
    const scrolls = box => box.tagName !== 'ARTICLE'
        && (/auto|scroll/.test(getComputedStyle(box).overflowX) && box.getBoundingClientRect().right <= edge
            || scrolls(box.parentElement));
    return [...document.querySelectorAll('article :is(table, img, mjx-math)')]
        .filter(each => each.getBoundingClientRect().right > edge && !scrolls(each))
        .map(each => each.outerHTML.slice(0, 200));
}"""
# Scrolls each table to its start, middle and end. Lists the figures that show in part, and the names that left.
HALF_SHOWN = """async () => {
    const faults = [];
    const boxes = [...document.querySelectorAll('article :is(.figures, .pst-scrollable-table-container)')]
        .filter(box => box.checkVisibility());
    for (const share of [0, 0.37, 1]) {
        for (const box of boxes) box.scrollLeft = share * (box.scrollWidth - box.clientWidth);
        for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
        for (const box of boxes) for (const row of box.querySelectorAll('tbody tr:not(.group)')) {
            const view = box.getBoundingClientRect(), name = row.cells[0].getBoundingClientRect();
            if (name.left < view.left - 1 || name.right > view.right + 1) faults.push(row.cells[0].textContent);
            const isFigure = cell => /^[+-]?\\d[^a-z]*( to [^a-z]*)?$/.test(cell.textContent.trim());
            for (const cell of [...row.cells].slice(1).filter(isFigure)) {
                const text = document.createRange();
                text.selectNodeContents(cell);
                const {left, right} = text.getBoundingClientRect();
                const straddles = edge => left < edge - 2 && right > edge + 2;
                const blank = getComputedStyle(cell).color === 'rgba(0, 0, 0, 0)';
                if (!blank && (straddles(name.right) || straddles(view.right))) faults.push(cell.textContent);
            }
        }
    }
    return faults;
}"""
# Plots are drawn with letters of 10 points, at 220 dots per inch.
SMALLEST_LETTERS = """() => Math.min(99, ...[...document.querySelectorAll('.cell_output img')]
    .map(plot => 10 / 72 * 220 * plot.clientWidth / plot.naturalWidth))"""
SEVERAL_COMMANDS = """() => [...document.querySelectorAll('.highlight-sh pre')].map(each => each.textContent.trim())
    .filter(text => /[^\\\\]\\n/.test(text) && !text.startsWith('#!'))"""


@cache
def html_of(path):
    return (BOOK / unquote(path).lstrip("/")).read_text("utf-8", "replace")


@pytest.mark.parametrize("page", PAGES)
def test_a_page_can_be_read_and_its_links_lead_somewhere(tab, site, page):
    errors = []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: message.type == "error" and errors.append(message.text),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    assert tab.goto(site + page).ok
    tab.evaluate("() => window.MathJax?.startup?.promise.then(() => null)")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not errors
    assert not tab.evaluate(UNRENDERED_FORMULAS)
    assert not tab.evaluate(BROKEN_IMAGES)
    assert not tab.evaluate(SEVERAL_COMMANDS)
    tables = tab.locator("table.dataframe").count()
    assert tab.locator("a.csv").count() == tab.locator(".remake").count() == tables
    for width in WIDTHS:
        tab.set_viewport_size({"width": width, "height": 900})
        tab.evaluate(AT_REST)
        assert not tab.evaluate(CUT_OFF), f"at {width} pixels"
        assert not tab.evaluate(HALF_SHOWN), f"at {width} pixels"
        assert tab.evaluate(SMALLEST_LETTERS) >= 9, f"at {width} pixels"
    for link in set(tab.evaluate("() => [...document.links].map(link => link.href)")):
        if link.startswith(site):
            parts = urlsplit(link)
            html = html_of(parts.path)
            assert not parts.fragment or f'id="{unquote(parts.fragment)}"' in html, link

"""The built book in Chromium, with every request to another host refused. Run `make book` first."""

import os
import shutil
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import sync_playwright
from sphinx_external_toc.parsing import parse_toc_yaml

from tests.toys import ROOT

BOOK = ROOT / "_build" / "html"
PAGES = [f"{name}.html" for name in parse_toc_yaml(ROOT / "_toc.yml")]
# Chrome first: on Ubuntu 24.04 only its sandbox is allowed to start.
CHROMIUM = next(filter(None, map(shutil.which, ("google-chrome", "chromium", "chromium-browser"))), None)
WIDTHS = (1400, 390)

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

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=BOOK)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def tab(site):
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        browser = playwright.chromium.launch(executable_path=CHROMIUM, chromium_sandbox=not is_root)
        tab = browser.new_page()
        tab.route(lambda url: not url.startswith(site), lambda route: route.abort())
        yield tab
        browser.close()


@cache
def html_of(path):
    return (BOOK / unquote(path).lstrip("/")).read_text("utf-8", "replace")


@pytest.mark.parametrize("page", PAGES)
def test_a_page_shows_its_formulas_images_and_tables_and_its_links_lead_somewhere(tab, site, page):
    assert tab.goto(site + page).ok
    tab.evaluate("() => window.MathJax?.startup?.promise.then(() => null)")
    assert not tab.evaluate(UNRENDERED_FORMULAS)
    assert not tab.evaluate(BROKEN_IMAGES)
    for width in WIDTHS:
        tab.set_viewport_size({"width": width, "height": 900})
        assert not tab.evaluate(CUT_OFF), f"at {width} pixels"
    for link in set(tab.evaluate("() => [...document.links].map(link => link.href)")):
        if link.startswith(site):
            parts = urlsplit(link)
            html = html_of(parts.path)
            assert not parts.fragment or f'id="{unquote(parts.fragment)}"' in html, link

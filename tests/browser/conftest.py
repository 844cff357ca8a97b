"""The built book in Chromium, with every request to another host refused. Run `make book` first."""

import os
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import sync_playwright

from tests.toys import BOOK

# Chrome first: on Ubuntu 24.04 only its sandbox is allowed to start.
CHROMIUM = next(filter(None, map(shutil.which, ("google-chrome", "chromium", "chromium-browser"))), None)


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=BOOK)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def chromium():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        browser = playwright.chromium.launch(executable_path=CHROMIUM, chromium_sandbox=not is_root)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(chromium, site):
    tab = chromium.new_page()
    tab.route(lambda url: not url.startswith(site), lambda route: route.abort())
    return tab

"""The review page, opened as a file with no network, from the first click to the counts."""

from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import esa
from esa.classifier.cli import main
from tests.toys import small_classifier, write_images

HOSTILE = "=<b>\"a, b'<!--0"


@pytest.fixture
def page(chromium, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = small_classifier()
    model.learn(write_images(Path("january"), {"cod0": 100, "eel1": 100}))
    model.rename("cod0", f"{HOSTILE}</script>")
    model.save("fish.esa")
    write_images(Path("february"), {HOSTILE: 30, "eel1": 20, "pike5": 12}, 1)
    assert main(["review", "fish.esa", "february", "--output", "pages/review.html", "--first", "24"]) == 0
    context = chromium.new_context(offline=True)
    tab, errors = context.new_page(), []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto(Path("pages/review.html").resolve().as_uri())
    yield tab
    assert not errors
    context.close()


def saved(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save CSV").click()
    download.value.save_as(file := Path("Downloads", download.value.suggested_filename))
    return file


def test_checked_labels_are_saved_learned_and_counted(page):
    new = page.locator('.tile[title*="pike5"]')
    for view in range(page.locator("#view option").count()):
        page.select_option("#view", index=view)
        for tile in new.all():
            tile.click()
        if new.count():
            page.fill("#label", " pike ")
            page.get_by_role("button", name="New class").or_(page.get_by_role("button", name="Relabel")).click()
    page.select_option("#view", index=0)
    for button in page.get_by_role("button", name="Select unchecked").all():
        button.click()
    page.get_by_role("button", name="Confirm").click()
    page.reload()
    assert "(0 left)" in page.locator("#view option").first.text_content() and not page.locator("main b").count()

    rows = pd.read_csv(file := saved(page))
    assert 24 <= len(rows) < 62 and f"'{HOSTILE}</script>" in set(rows["label"])
    assert rows["chance"].count() == 24 and (rows["why"] == "random").sum() == 12
    assert main(["learn", "fish.esa", str(file), "--strict"]) == 0
    assert main(["count", "fish.esa", "february", "--checked", str(file), "--output", "counts"]) == 0
    assert esa.Classifier.load("fish.esa").counts.sum() == 200 + len(rows)
    counts = pd.read_csv("counts/counts.csv", index_col="class")
    for name, true in ((f"'{HOSTILE}</script>", 30), ("eel1", 20), ("pike", 12)):
        assert (
            counts.loc[name, "low"] <= true <= counts.loc[name, "high"]
            and abs(counts.loc[name, "estimate"] - true) < 3
        )


def test_the_keyboard_selects_labels_skips_enlarges_and_undoes(page):
    page.select_option("#view", index=page.locator("#view option").count() - 1)
    for key in ("ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight", "c", "s", "l"):
        page.keyboard.press(key)
    page.keyboard.type("cusk\n")
    states = page.locator(".tile").evaluate_all("tiles => tiles.slice(0, 6).map(tile => tile.classList[1])")
    assert states == ["confirmed"] * 3 + ["skipped", "relabelled", "unchecked"]
    page.keyboard.press("e")
    expect(page.locator("dialog img")).to_be_visible()
    page.keyboard.press("Escape")
    rows = pd.read_csv(saved(page))
    assert rows["label"].tolist() == ["eel1"] * 3 + ["cusk"] and rows[["why", "chance"]].isna().all(axis=None)
    page.keyboard.press("Control+z")
    expect(page.locator("#progress")).to_have_text("3 of 62 checked")


def test_it_fits_a_phone_and_its_pictures_show(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.wait_for_load_state()
    expect(page.locator(".tile img").first).to_have_js_property("naturalWidth", 8)

"""The list that a report opens on, in a real browser."""

import colorsys
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from toy import QUICK, WORDS, toy_table

import erc_graph as eg

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

MARKUP = "</script><img src=x onerror=alert(1)> <!-- needle"
ROWS = "#inbox tr.dialogue"


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("inbox"), {"anger": "frustrated", "joy": "satisfied"}
    run = eg.train(toy_table().replace(names), config=QUICK, store=folder)
    words = np.random.default_rng(0).choice(list(WORDS.values()), 40_000)
    table = pd.DataFrame({"dialogue": np.arange(40_000) // 4, "speaker": ["A", "B"] * 20_000})
    table["text"] = [f"it is {word}" for word in words]
    table.loc[39_998, "text"] = MARKUP
    worst = eg.summarize(run, table).drop_duplicates("dialogue")
    return eg.write_report(run, table, folder / "page.html"), worst


@pytest.fixture
def page(reported):
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", faults.append)
        page.on(
            "request", lambda request: request.url.startswith("file:") or faults.append(request)
        )
        page.goto(reported[0].as_uri())
        yield page
        browser.close()
    assert not faults


def listed(page):
    return page.locator(f"{ROWS} button").all_text_contents()


def test_it_opens_on_the_worst_of_ten_thousand_and_sorts_filters_and_pages(page, reported):
    worst = reported[1]
    playwright.expect(page.locator(ROWS).first).to_be_in_viewport()
    assert page.text_content("#found") == "1 to 25 of 10,000"
    assert listed(page) == worst["dialogue"][:25].tolist()
    assert page.locator("*").count() < 30_000
    page.click("#next")
    assert listed(page) == worst["dialogue"][25:50].tolist()

    page.select_option("#ended", label="satisfied")
    ended = worst[worst["ended"] == "satisfied"]["dialogue"]
    assert page.text_content("#found") == f"1 to 25 of {len(ended):,}"
    for expected in (sorted(ended, key=int), sorted(ended, key=int, reverse=True)):
        page.click("[data-key=name]")
        assert listed(page) == expected[:25]


def test_a_search_finds_the_last_dialogue_whose_text_stays_text(page):
    page.fill("#search", "NEEDLE it")
    assert listed(page) == ["9999"]
    page.locator(f"{ROWS} button").press("Enter")
    assert page.locator(".transcript .text").all_text_contents()[2] == MARKUP
    assert not page.locator("img").count()
    page.select_option("#has", index=1)
    page.fill("#search", "haystack")
    assert page.text_content("#found") == "None found"


def test_bad_is_red_and_good_is_green(page):
    def hue(name):
        chip = page.locator(f"#inbox .legend .chip[title={name}]")
        rgb = re.findall(r"\d+", chip.evaluate("chip => getComputedStyle(chip).backgroundColor"))
        return 360 * colorsys.rgb_to_hsv(*map(int, rgb))[0]

    assert hue("frustrated") < 30
    assert 90 < hue("satisfied") < 170

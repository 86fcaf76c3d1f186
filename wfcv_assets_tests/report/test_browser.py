"""The page as Chromium shows and prints it."""

from io import BytesIO

import pytest
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader

from wfcv_assets import evaluate
from wfcv_assets.evaluation.assess import assess
from wfcv_assets.evaluation.wording import significant
from wfcv_assets_tests.evaluation.examples import market, rule_evidence
from wfcv_assets_tests.platform.serving import BROWSER, QUIET, needs_browser
from wfcv_assets_tests.report.pages import page_of
from wfcv_assets_tests.report.test_page import CASES, SCRIPT, with_scripts

pytestmark = needs_browser

# The least height, in pixels, at which any chart's letters are drawn.
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll(".chart text")].map(
    text => parseFloat(getComputedStyle(text).fontSize) * Math.hypot(
        text.getScreenCTM().a, text.getScreenCTM().b)))"""


@pytest.fixture(scope="module")
def evidence():
    """With enough folds that their table runs over a page."""
    return with_scripts(rule_evidence(market(60, "1h"), fold_weeks=1))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=QUIET)


def opened(browser, html):
    """It must draw every chart, fetch nothing and report no error."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 900}, offline=True), []
    for event in ("request", "pageerror", "console"):
        page.on(event, lambda fault: faults.append(str(fault)))
    page.set_content(html)
    expect(page.locator(".chart:not(:has(svg))")).to_have_count(0)
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def shared(browser, evidence):
    yield from opened(browser, page_of(evidence))


@pytest.fixture
def page(shared):
    shared.set_viewport_size({"width": 1200, "height": 900})
    shared.emulate_media(color_scheme="light")
    return shared


def hover(page, title, place):
    page.locator(f".chart[aria-label*='{title}'] .hover_marks path").nth(place).hover()
    return page.locator("#vg-tooltip-element.visible")


def test_hovering_shows_a_charts_values(page, evidence):
    folds = assess(evidence).folds
    totals = folds["signal_return_total"] * 1e4
    tip = hover(page, "Total by fold", int(totals.argmin()))
    expect(tip).to_contain_text(f"Fold {totals.idxmin()} Lost: {significant(totals.min())} bp")
    assert page.locator("[aria-label='Total by year'] text").all_text_contents()[:2] == [
        "2023",
        "2024",
    ]


def test_names_stay_text_in_tables_charts_and_tips(page):
    assert {SCRIPT, "=1+1"} <= set(page.locator("td").all_inner_texts())
    tips = [hover(page, "by grid point", place).inner_text() for place in range(2)]
    assert {tip.split("\n")[0] for tip in tips} == {SCRIPT, "constructor"}
    assert page.locator("script").count() == 2
    assert page.locator("img").count() == 0
    assert page.title() != "ran"


def test_on_a_phone_nothing_spills_and_charts_keep_the_size_of_their_text(page):
    page.set_viewport_size({"width": 390, "height": 800})
    for _ in range(100):
        if page.evaluate(SMALLEST_TEXT) > 11.5:
            break
        page.wait_for_timeout(50)  # they are drawn again
    assert page.evaluate(SMALLEST_TEXT) > 11.5
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_in_dark_mode_charts_are_light_on_dark(page):
    page.emulate_media(color_scheme="dark")
    expect(page.locator("figure").first).to_have_css("background-color", "rgb(27, 33, 42)")
    expect(page.locator(".chart text").first).to_have_css("fill", "rgb(163, 174, 189)")


def test_paper_has_every_column_under_a_repeated_header_and_the_charts(page, evidence):
    sheets = [
        " ".join(one.extract_text().split())
        for one in PdfReader(BytesIO(page.pdf(format="A4"))).pages
    ]
    with_folds = [sheet for sheet in sheets if "5,000 4" in sheet]
    assert len(with_folds) > 1
    assert all("Trained on Purged Notes" in sheet for sheet in with_folds)
    assert sum(sheet.count("30 5,000 4") for sheet in sheets) == len(evidence.folds)
    assert any("Bars between the signal and the entry" in sheet for sheet in sheets)
    assert any("Mean OOS loss" in sheet for sheet in sheets)  # which the screen keeps folded

    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(SMALLEST_TEXT) > 11.5
    edges = page.locator("table").evaluate_all("all => all.map(table => table.offsetWidth)")
    assert max(edges) <= 700
    expect(page.locator(".meter i").first).to_have_css("print-color-adjust", "exact")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.emulate_media(media="screen")


@pytest.mark.slow
def test_a_notebook_shows_the_charts(browser):
    bars = market(12, "1h")[["open", "close"]]
    for page in opened(browser, evaluate(bars["close"].diff() > 0, bars, "4h")._repr_html_()):
        expect(page.frame_locator("iframe").locator(".chart svg")).to_have_count(2)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_experiment_is_drawn_without_complaint(browser, case):
    evidence = CASES[case][0](rule_evidence(market(26, edge=0.4)))
    for page in opened(browser, page_of(evidence)):
        assert page.locator(".chart svg").count()

"""report.html as Chromium draws it."""

import shutil

import numpy as np
import pytest

from rankspark.report.page import render_report
from tests.report_samples import AWKWARD_NAMES, crowded_sample, sample_run, sample_scores

pytestmark = pytest.mark.browser

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PHONE, DESKTOP = 375, 1280


def many_groups():
    shops = [f"{shop} {AWKWARD_NAMES[shop % 8]}" for shop in range(30) for _ in range(4)]
    scores = sample_scores(4, 30, intervals=True, shop=shops, item=AWKWARD_NAMES * 15)
    return sample_run({"top_k": 2}, group_columns=["shop"]), scores


SAMPLES = {
    "crowded": crowded_sample,
    "grouped": lambda: crowded_sample(grouped=True),
    "many groups": many_groups,
}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report from disk, and fails the test if it asks for anything else or logs a fault."""
    page, path = browser.new_page(), tmp_path / "report.html"
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)

    def opened(run, scores, width):
        path.write_text(render_report(run, scores), encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert requests == [path.as_uri()]
    assert faults == []


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
@pytest.mark.parametrize("sample", SAMPLES)
def test_awkward_names_are_shown_as_text_and_fit_the_width(visit, sample, width):
    page = visit(*SAMPLES[sample](), width)
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert set(AWKWARD_NAMES) <= set(page.locator(".board .item bdi").all_inner_texts())
    assert page.locator("script, img, bdi *").count() == 0
    overflow = "parts => parts.map(part => part.scrollWidth - part.clientWidth)"
    assert set(page.locator("html, .overview").evaluate_all(overflow)) == {0}


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_intervals_are_drawn_where_the_axis_says(visit, width):
    page = visit(sample_run(), sample_scores(3, intervals=True), width)

    def edges(selector):
        boxes = [part.bounding_box() for part in page.locator(selector).all()]
        return np.array([(box["x"], box["x"] + box["width"]) for box in boxes])

    ticks = [float(label.replace("−", "-")) for label in page.locator("thead .plot span").all_inner_texts()]
    score_at = np.poly1d(np.polyfit(edges("thead .plot span").mean(axis=1), ticks, 1))
    assert score_at(edges(".plot b").mean(axis=1)) == pytest.approx([2, 0, -2], abs=0.03)
    assert score_at(edges(".plot i")).ravel() == pytest.approx([1.8, 2.2, -0.2, 0.2, -2.2, -1.8], abs=0.03)


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_a_rank_range_is_shown_once_at_either_width(visit, width):
    page = visit(sample_run(), sample_scores(intervals=True), width)
    assert page.locator(".top tr").nth(4).inner_text().count("3–7") == 1


def test_a_link_among_the_leaders_opens_that_board(visit):
    page = visit(*many_groups(), DESKTOP)
    board = page.locator("#group-5 .board")
    assert not board.is_visible()
    page.locator("#leaders a").nth(5).click()
    board.wait_for(state="visible")

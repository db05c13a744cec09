"""The HTML report in a real browser."""

import pytest

from jmreport.engine.notebook import NotebookReport
from jmreport.report import CalibrationReport
from tests.report import chromium, examples
from tests.report.examples import check, report, results, statistic

pytestmark = pytest.mark.skipif(chromium.PROGRAM is None, reason="needs Chromium")

OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
LOST_LINKS = """[...document.links].map((link) => link.getAttribute("href"))
    .filter((href) => !document.getElementById(href.slice(1))?.getClientRects().length)"""
UNDRAWN = "[...document.images].filter((image) => !image.naturalWidth || !image.width).length"
TABLE = 'document.querySelector(".long table")'
OBSERVED = f'[...{TABLE}.querySelectorAll("td:nth-child(2)")].map((cell) => cell.textContent)'


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium.chromium(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def visit(browser, tmp_path):
    def load(html, **options):
        (page := tmp_path / "page.html").write_text(html, "utf-8")
        browser.open(page, **options)
        return page.as_uri()

    return load


@pytest.fixture(scope="module")
def calibration():
    return CalibrationReport(examples.calibration(), examples.PROVENANCE)


@pytest.mark.parametrize("name", ["complete", "crowded", "awkward", "calibration"])
def test_on_a_phone_a_page_fits_fetches_nothing_and_raises_no_error(name, request, browser, visit):
    address = visit(request.getfixturevalue(name).html(), width=360)
    assert browser.value(OVERFLOW) == 0
    assert browser.value(UNDRAWN) == 0
    assert browser.value(LOST_LINKS) == []
    assert browser.requests() == [address]
    assert browser.console() == []


def test_without_scripts_the_side_menu_stays_in_view_and_leads_to_a_section(
    complete, browser, visit
):
    visit(complete.html(), scripts=False)
    browser.click("""document.querySelector('nav a[href="#influence"]')""")
    top = 'document.querySelector("{}").getBoundingClientRect().top'
    assert abs(browser.value(top.format("#influence"))) < 1
    assert browser.value(top.format("nav")) == 0
    assert browser.value('document.querySelectorAll("button").length') == 0


def test_a_long_table_sorts_by_value_both_ways_with_dashes_last(browser, visit):
    values = [(7 * k % 16 - 3) * 250 for k in range(16)]
    rows = [statistic("mean", group=str(v), observed=v) for v in (None, *values)]
    visit(report(results(check("residuals.all", *rows))).html())
    for descending in (False, True):
        browser.click(f'{TABLE}.querySelectorAll("button")[1]')
        *cells, last = browser.value(OBSERVED)
        shown = [float(cell.replace("−", "-").replace(",", "")) for cell in cells]
        assert (shown, last) == (sorted(values, reverse=descending), "–")
    assert browser.console() == []


def test_users_text_is_shown_as_it_was_written(awkward, browser, visit):
    visit(awkward.html())
    assert browser.value('document.querySelector("h1").innerText') == examples.AWKWARD
    assert browser.value("document.scripts.length") == 1


def test_the_browser_itself_refuses_a_script_or_file_that_got_into_the_page(browser, visit):
    added = '<script>document.title = "ran"</script><img src="absent.png"></main>'
    visit(report(results()).html().replace("</main>", added))
    assert browser.value("document.title") != "ran"
    assert sum("Content Security Policy" in str(entry) for entry in browser.console()) == 2


def test_in_a_notebook_the_report_leaves_the_page_around_it_alone(complete, browser, visit):
    visit(f"<!DOCTYPE html><meta charset=utf-8>{NotebookReport(complete.html())._repr_html_()}")
    assert browser.value("[document.styleSheets.length, window.length]") == [0, 1]
    assert browser.console() == []

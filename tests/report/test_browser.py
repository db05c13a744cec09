"""The HTML report in a real browser."""

from io import BytesIO

import pytest
from pypdf import PdfReader

from jmreport.engine.notebook import NotebookReport
from jmreport.report import CalibrationReport
from jmreport.report.views import subjects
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


def long_table(rows):
    return report(
        results(check("residuals.all", *(statistic("mean", group=f"g={k}") for k in range(rows))))
    ).html()


def test_in_print_a_long_table_repeats_its_headings_and_nothing_of_the_screens_is_left(
    browser, visit
):
    visit(long_table(90))
    pages = [
        " ".join(p.extract_text().split()) for p in PdfReader(BytesIO(browser.printed())).pages
    ]
    holding = [text for text in pages if "0.800 to 1.200" in text]
    assert len(holding) > 1
    assert all("Statistic Observed" in text for text in holding)
    assert not any("Skip" in text or "↕" in text for text in pages)
    band = 'getComputedStyle(document.querySelector(".band")).printColorAdjust'
    assert browser.value(band) == "exact", "or the white title would have no background"


@pytest.mark.parametrize("scrolled", [0, 999])
def test_on_a_phone_a_rows_name_and_verdict_stay_in_view(scrolled, browser, visit):
    visit(long_table(3), width=360)
    name, verdict, more = browser.value(f"""(() => {{
        const frame = document.querySelector(".verdicts .scroll");
        frame.scrollLeft = {scrolled};
        const cells = frame.querySelector("tbody tr:not(.group)").cells;
        const ends = (cell) => ["left", "right"].map((end) => cell.getBoundingClientRect()[end]);
        const more = frame.scrollWidth - frame.clientWidth;
        return [ends(cells[0]), ends(cells[cells.length - 1]), more];
    }})()""")
    assert more > 0
    assert 0 <= name[0] < name[1] < verdict[0] - 90 < verdict[1] <= 360


def test_links_are_underlined_and_the_first_key_offers_to_skip(complete, browser, visit):
    visit(complete.html())
    lines = """[...document.querySelectorAll("p a, li a, td a")]
        .map((link) => getComputedStyle(link).textDecorationLine)"""
    assert set(browser.value(lines)) == {"underline"}
    browser.press("Tab", 9)
    assert browser.value("document.activeElement.textContent").startswith("Skip to")
    assert browser.value("document.activeElement.getBoundingClientRect().top") >= 0
    browser.press("Enter", 13)
    assert browser.value('document.querySelector(":target").tagName') == "H2"


@pytest.mark.parametrize("most_cells", [0, 100])
def test_a_subject_is_found_by_the_browsers_search_and_by_its_id(
    most_cells, browser, visit, monkeypatch
):
    monkeypatch.setattr(subjects, "MOST_CELLS", most_cells)
    visit(report(results(deletions=(examples.deletion(),))).html(), width=360)
    assert browser.value(OVERFLOW) == 0
    browser.click('document.querySelector(".subjects input")')
    browser.type("S3")
    assert browser.value('document.querySelector(".subjects dd").innerText').startswith("0.30")
    assert browser.value(
        'find("S4", true, false, true) && !!getSelection().anchorNode.parentNode.closest(".roll")'
    )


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

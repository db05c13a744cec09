"""The HTML file and its CSV files, read back."""

import csv
import re
import shutil
import subprocess
from io import StringIO
from xml.etree import ElementTree

import pytest
from pydantic import BaseModel

from jmreport.report import CalibrationReport
from jmreport.report.markup import vet_html
from jmreport.results.base import Number, Numbers
from tests.report import examples, large
from tests.report.examples import AWKWARD, CODE, changed, pictures, report, text_of


def test_html_fetches_nothing_and_every_link_lands(complete):
    html = complete.html()
    anchors = re.findall(r' id="([^"]+)"', html)
    assert len(anchors) == len(set(anchors))
    addresses = set(re.findall(r' (?:src|href)="([^"]*)"', html))
    assert {a for a in addresses if not a.startswith("data:")} <= {f"#{a}" for a in anchors}
    assert not re.search(r"url\(|@import", html)


def test_every_picture_has_alt_text_and_no_sentence_approves_the_model(complete):
    html = complete.html()
    assert len(re.findall(r'<img [^>]*alt="[^"]{20,}"', html)) == html.count("<img") > 15
    assert not re.search(r"\b(valid|validated|adequate|passed|fits well)\b", text_of(html))


def test_the_built_in_templates_keep_the_rules_for_a_studys_own(complete):
    body = re.search(r"<main>.*</main>", complete.html(), re.DOTALL)[0]
    assert vet_html(body) is None


def test_every_citation_has_its_reference_and_every_reference_is_cited(complete):
    cited, listed = (re.findall(rf'{key}reference-(\d+)"', complete.html()) for key in '#"')
    assert list(dict.fromkeys(cited)) == listed == [str(k) for k in range(1, 11)]


def test_every_table_and_figure_names_its_data(complete):
    html = complete.html()
    exhibits = re.findall(r'<figure.*?</figure>|<div class="table .*?"note">.*?</p>', html, re.S)
    assert len(exhibits) == html.count('class="bookmark"')
    assert all(
        re.search(r"Data: (tables|report)/\S+\.csv", text_of(f"<body>{e}")) for e in exhibits
    )
    assert set(re.findall(r"report/\w+\.csv", html)) <= set(complete.data_files())


def test_a_figures_file_holds_the_numbers_that_were_drawn(complete):
    rows = list(csv.reader(StringIO(complete.data_files()["report/cases.csv"].decode())))
    assert rows[0] == ["subject", "endpoint", "series", "time", "value"]
    assert rows[2] == ["S2", "pain", "observed", "1.0", "5.0"]
    assert rows[4] == ["S2", "pain", "fitted", "1.1", "4.9"]


def test_users_text_stays_text_in_the_page_and_its_figures(awkward):
    html = awkward.html()
    assert html.count("<script>") == 1
    assert html.count("</style>") == 4
    assert text_of(html).count(AWKWARD) >= 5
    assert "\x07" not in html
    assert set(CODE) <= set(examples.drawn_text(html))


@pytest.mark.skipif(not shutil.which("ssconvert"), reason="needs Gnumeric")
def test_a_spreadsheet_computes_nothing_from_users_text(awkward, tmp_path):
    def opened(content):
        (tmp_path / "in.csv").write_bytes(content)
        command = ["ssconvert", "--recalc", "in.csv", "out.csv"]
        subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
        return list(csv.DictReader(StringIO((tmp_path / "out.csv").read_text("utf-8"))))

    assert opened(b"a,b\n=1+1,x\n")[0]["a"] == "2"
    assert (
        tuple(row["subject"] for row in opened(awkward.data_files()["report/follow_up.csv"]))
        == CODE
    )


def blanked(value):
    """The same results with None for every Number."""
    if isinstance(value, tuple):
        return tuple(map(blanked, value))
    if not isinstance(value, BaseModel):
        return value
    fields = {}
    for name, kind in type(value).__annotations__.items():
        old = getattr(value, name)
        blank = {Number: lambda _: None, Numbers: lambda values: (None,) * len(values)}
        fields[name] = blank.get(kind, blanked)(old)
    return changed(value, **fields)


def test_any_number_may_be_missing():
    text = examples.wording(blanked(examples.complete()))
    assert "The integration error could not be measured" in text
    assert not re.search(r"\b(None\b(?! of)|nan\b)", text)


def test_a_hundred_thousand_subjects_are_all_listed_in_a_small_file():
    html = report(large.many_subjects()).html()
    assert "100,000 subjects" in html
    assert "drawn as a haze" in html
    assert len(re.findall(r"[>\n]S\d+\t[^\s<]+\t[^\s<]+", html)) == 100_000
    assert len(html.encode()) < 4_000_000


def test_calibration_gives_false_alarms_power_and_what_could_not_be_judged():
    page = CalibrationReport(examples.calibration(), examples.PROVENANCE)
    text = text_of(page.html())
    assert "Highest power: 86.0%, in residuals.all (pain: trend against time)." in text
    assert "pain: trend against time 5% 5.5% (1.1) 86.0% (1.7)" in text
    assert "100.0% no verdict matched by fit –" in text
    assert "pain: variance" in "".join(ElementTree.fromstring(page.figure()).itertext())
    assert pictures(page.html()) == [page.figure().decode()]


def test_calibration_names_the_checks_that_it_skipped():
    found = changed(examples.calibration(), skipped=("residuals.bayes",))
    text = text_of(CalibrationReport(found, examples.PROVENANCE).html())
    assert "Not calibrated: residuals.bayes." in text

"""The HTML and PDF files, read back."""

import re
from base64 import b64decode
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from pydantic import BaseModel
from pypdf import PdfReader

from jmreport.report import CalibrationReport
from jmreport.results.base import Number, Numbers
from tests.report import examples
from tests.report.examples import changed, report, text_of

AWKWARD = '<script>x</script> {{ 7*7 }} $x$ "}; </style> Δé'


@pytest.fixture(scope="module")
def complete():
    return report(examples.complete())


@pytest.fixture(scope="module")
def pdf(complete):
    return complete.pdf()


def pictures(html):
    return [b64decode(code).decode() for code in re.findall(r"svg\+xml;base64,([^\"]+)", html)]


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


def test_pdf_is_archival_with_embedded_fonts_bookmarks_and_page_numbers(pdf):
    reader = PdfReader(BytesIO(pdf))
    assert re.search(rb'pdfaid:part(="|>)2', reader.xmp_metadata.stream.get_data())
    for number, page in enumerate(reader.pages, 1):
        text = page.extract_text()
        assert "Study knee, version 2" in text
        assert f"Page {number} of {len(reader.pages)}" in text
        for font in page["/Resources"]["/Font"].values():
            assert "/FontFile2" in font["/DescendantFonts"][0]["/FontDescriptor"]
    assert "Look at next" in reader.pages[0].extract_text()
    titles = str(reader.outline)
    assert all(title in titles for title in ("Summary", "Influence", "Table 1.", "Figure 1."))


def test_a_second_rendering_has_the_same_bytes(complete, pdf):
    again = report(examples.complete())
    assert again.html() == complete.html()
    assert again.pdf() == pdf


def test_users_text_stays_text():
    subjects = ("S1", "$x$<b>\x07", "S3", "S4")
    found = examples.results(
        examples.check("residuals.all", examples.statistic("qq", curve=examples.curve(0.2, 0.2))),
        study=changed(examples.STUDY, title=AWKWARD, version='"}; </style>'),
        deletions=(examples.deletion(units=subjects),),
    )
    endpoints = (examples.endpoint(label=AWKWARD),)
    made = report(changed(found, data=changed(found.data, endpoints=endpoints)))
    html = made.html()
    assert html.count("<script>") == 1
    assert html.count("</style>") == 3
    assert text_of(html).count(AWKWARD) >= 5
    drawn = ["".join(ElementTree.fromstring(svg).itertext()) for svg in pictures(html)]
    assert any("$x$<b>" in text for text in drawn)
    last_page = PdfReader(BytesIO(made.pdf())).pages[-1].extract_text()
    assert 'version "}; </style>' in last_page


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


def test_a_hundred_thousand_subjects_add_little_to_the_file():
    shifts = np.random.default_rng(1).normal(0, 0.003, 100_000)
    large = examples.deletion(exact=shifts, one_step=shifts)
    found = examples.results(deletions=(large,), follow_up=examples.follow_up(large.units))
    assert len(report(found).html()) < 500_000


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

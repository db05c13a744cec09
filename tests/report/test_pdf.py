"""The PDF, read back."""

import re
import shutil
import subprocess
from functools import cache
from io import BytesIO, StringIO
from xml.etree import ElementTree

import pikepdf
import pytest
from fontTools.ttLib import TTFont
from pypdf import PdfReader

from jmreport.report.pdf import typeset
from tests.report import examples, large

MARGIN = 20 / 25.4 * 72
needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler")


@pytest.fixture(scope="module")
def pdf(request):
    return cache(lambda name: request.getfixturevalue(name).typeset().content)


@pytest.fixture(scope="module")
def read(pdf):
    return cache(lambda name: PdfReader(BytesIO(pdf(name))))


@pytest.fixture(scope="module")
def pages(read):
    def texts(name):
        found = (page.extract_text() for page in read(name).pages)
        return [" ".join(text.split()) for text in found]

    return cache(texts)


def objects(reader):
    found = (reader.get_object(k) for k in range(1, reader.trailer["/Size"]))
    return [each for each in found if isinstance(each, dict)]


def bookmarks(outline):
    for entry in outline:
        yield from bookmarks(entry) if isinstance(entry, list) else [entry]


def test_it_declares_pdf_a_2_and_has_none_of_what_that_forbids(read):
    reader = read("complete")
    assert re.search(rb'pdfaid:part(="|>)2', reader.xmp_metadata.stream.get_data())
    assert reader.root_object["/OutputIntents"][0]["/S"] == "/GTS_PDFA1"
    assert "/ID" in reader.trailer
    assert not reader.is_encrypted
    assert not reader.attachments
    images = [each for each in objects(reader) if each.get("/Subtype") == "/Image"]
    assert len(images) > 1
    assert not any(image["/Interpolate"].value for image in images)
    assert not any("/A" in each for each in objects(reader) if each.get("/Subtype") == "/Link")


@pytest.mark.skipif(not shutil.which("verapdf"), reason="needs veraPDF")
@pytest.mark.parametrize("name", ["complete", "crowded", "awkward"])
def test_verapdf_finds_it_to_be_pdf_a_2u(name, pdf, tmp_path):
    (file := tmp_path / "report.pdf").write_bytes(pdf(name))
    command = ["verapdf", "--flavour", "2u", "--format", "text", "--verbose", file]
    verdict = subprocess.run(command, capture_output=True, text=True).stdout
    assert verdict.startswith("PASS"), verdict


def test_every_font_is_embedded_whole_and_searchable(read):
    fonts = [each for each in objects(read("complete")) if each.get("/Subtype") == "/Type0"]
    assert fonts
    for font in fonts:
        assert "/ToUnicode" in font
        assert "+" not in font["/BaseFont"]
        file = font["/DescendantFonts"][0]["/FontDescriptor"]["/FontFile2"].get_data()
        embedded = TTFont(BytesIO(file))
        # The report has no Cyrillic.
        assert embedded["glyf"][embedded.getBestCmap()[ord("Ж")]].numberOfContours


def test_it_opens_with_its_bookmarks_is_linearized_and_keeps_its_tags(pdf):
    with pikepdf.open(BytesIO(pdf("complete"))) as opened:
        assert opened.Root.PageMode == "/UseOutlines"
        assert opened.is_linearized
        assert opened.check_linearization(StringIO())
        assert opened.Root.MarkInfo.Marked
        assert len(opened.Root.StructTreeRoot.K)


def test_all_text_is_of_9_to_12_points_figures_included(read):
    sizes = set()

    def note(text, page_matrix, text_matrix, _, size):
        if text.strip():
            scales = (abs(complex(*matrix[2:4])) for matrix in (page_matrix, text_matrix))
            sizes.add(round(size * next(scales) * next(scales), 1))

    for page in read("complete").pages:
        page.extract_text(visitor_text=note)
    assert (min(sizes), max(sizes)) == (9, 12)


@pytest.mark.parametrize(("name", "paper"), [("complete", (595, 842)), ("crowded", (612, 792))])
def test_each_page_names_the_study_and_the_first_holds_the_answers(name, paper, read, pages):
    assert {tuple(round(x) for x in page.mediabox[2:]) for page in read(name).pages} == {paper}
    for number, text in enumerate(pages(name), 1):
        assert "Study knee, version 2" in text
        assert f"Page {number} of {len(pages(name))}" in text
    answers = ("What was found?", "Does the model fit?", "Can I reproduce it?", "no proof of fit")
    assert all(answer in pages(name)[0] for answer in answers)
    assert "Contents" in pages(name)[1]


def test_sections_tables_and_figures_are_bookmarked_on_their_own_pages(complete, read, pages):
    reader = read("complete")
    marks = {m.title: reader.get_destination_page_number(m) for m in bookmarks(reader.outline)}
    assert len(marks) == len(re.findall('<h[23]|class="bookmark"', complete.html()))
    assert all(title in pages("complete")[page] for title, page in marks.items())


def test_the_contents_link_to_the_pages_that_they_print(read, pages):
    reader = read("complete")
    number, contents = next((k, t) for k, t in enumerate(pages("complete")) if "Contents" in t)
    targets = {link.get_object()["/Dest"] for link in reader.pages[number]["/Annots"]}
    assert {"influence", "audit"} <= targets <= set(reader.named_destinations)
    page = reader.get_destination_page_number(reader.named_destinations["influence"])
    assert re.search(rf"Influence[ .]+{page + 1}\b", contents)


def test_a_table_that_runs_over_pages_repeats_its_header(pages):
    holding = [text for text in pages("crowded") if re.search(r"[αβγλ] ?\d ?s? 0.500 0.25", text)]
    assert len(holding) > 1
    assert all("Parameter Symbol Estimate SE" in text for text in holding)


@needs_poppler
@pytest.mark.parametrize("name", ["complete", "crowded"])
def test_no_word_enters_the_margins_and_no_heading_ends_a_page(name, pdf, read):
    command = ["pdftotext", "-bbox", "-", "-"]
    boxes = subprocess.run(command, input=pdf(name), capture_output=True, check=True).stdout
    lowest = []
    for page in ElementTree.fromstring(boxes).iterfind(".//{*}page"):
        width, height = float(page.get("width")), float(page.get("height"))
        words = [[float(word.get(k)) for k in ("xMin", "yMin", "xMax", "yMax")] for word in page]
        assert min(min(x0, y0, width - x1, height - y1) for x0, y0, x1, y1 in words) > MARGIN - 0.5
        foot = max(y0 for _, y0, _, _ in words)
        lowest.append(height - max(y1 for _, y0, _, y1 in words if y0 < foot - 1))
    marks = list(bookmarks(read(name).outline))
    assert len({(read(name).get_destination_page_number(m), m.top) for m in marks}) == len(marks)
    for mark in marks:
        if not mark.title.startswith("Figure"):
            assert mark.top - lowest[read(name).get_destination_page_number(mark)] > 36, mark.title


def test_greek_and_accented_names_can_be_searched_for(pages):
    assert all(
        name in pages("crowded")[0] for name in ("Unité d’Århus", "Μονάδα", large.LABELS[0][:18])
    )


def test_a_long_name_can_be_searched_for(read):
    assert f"{large.NAMES[0]}.Intercept" in "".join(p.extract_text() for p in read("crowded").pages)


def test_users_text_stays_text(pages):
    assert examples.AWKWARD in pages("awkward")[0]
    assert all('version "}; </style>' in text for text in pages("awkward"))
    assert " < ".join(examples.CODE) in " ".join(pages("awkward"))


def test_a_list_that_carries_on_keeps_its_numbers():
    html = '<ol class="problems" start="7"><li>seventh</li><li>eighth</li></ol>'
    reader = PdfReader(BytesIO(typeset(html, examples.PROVENANCE.started).content))
    assert re.findall(r"\d+", reader.pages[0].extract_text()) == ["7", "8"]


def test_a_line_is_not_cut_short_where_its_text_only_just_fits():
    lines = (
        f'<p style="width: {k / 2}pt">one two three four <i>five</i></p>' for k in range(130, 200)
    )
    html = f'<body style="font: 9pt DejaVu Sans">{"".join(lines)}'
    reader = PdfReader(BytesIO(typeset(html, examples.PROVENANCE.started).content))
    text = "\n".join(page.extract_text() for page in reader.pages)
    assert text.count("one two") == 70

"""HTML → PDF/A-2 as the FDA's PDF specification recommends, the same bytes every time."""

import gc
import hashlib
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from io import BytesIO
from itertools import count
from typing import Any

import pikepdf
from pydyf import Array
from weasyprint import HTML
from weasyprint.text.ffi import harfbuzz, harfbuzz_subset, pango
from weasyprint.text.fonts import get_hb_object_data
from weasyprint.urls import FatalURLFetchingError, URLFetcher

from jmreport.errors import InputError, Problem

CLOCK = "SOURCE_DATE_EPOCH"
POINTS_A_PIXEL = 0.75
# Tags carry the figures' alt text and the tables' structure.
OPTIONS = {"pdf_variant": "pdf/a-2u", "pdf_tags": True}
# Print hides these, but WeasyPrint would take long to read them first.
SCREEN_ONLY = re.compile(r'<(details|section|a) class="screen-only.*?</\1>', re.DOTALL)
# WeasyPrint numbers every list from 1, whatever its `start`.
LIST_START = re.compile(r'<ol [^>]*?start="(\d+)"')
LIBRARIES = ("weasyprint", "pydyf", "tinycss2", "tinyhtml5", "cssselect2", "pyphen", "pikepdf")
TRUE_TYPE = b"\0\1\0\0"


@dataclass(frozen=True)
class Typeset:
    content: bytes
    made_with: dict[str, str]
    """The version of each library, and the hash of each font's file."""


def typeset(html: str, made: datetime) -> Typeset:
    fetcher = URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
    fonts, whole = dict[str, str](), dict[bytes, bytes]()

    def finish(document: Any, pdf: Any) -> None:
        _finish(document, pdf)
        fonts.update(_font_hashes(document))
        whole.update(_whole_fonts(document))

    html = SCREEN_ONLY.sub("", html)
    html = LIST_START.sub(lambda m: f'{m[0]} style="counter-set: list-item {int(m[1]) - 1}"', html)
    try:
        with _clock_held_at(made), _collector_paused():
            document = HTML(
                string=_with_distinct_figures(_without_hanging_spaces(html)), url_fetcher=fetcher
            )
            content = bytes(document.write_pdf(finisher=finish, **OPTIONS))
    except FatalURLFetchingError:
        raise _reaches_out() from None
    return Typeset(_for_submission(content, whole), _libraries() | fonts)


def _for_submission(content: bytes, fonts: dict[bytes, bytes]) -> bytes:
    """It opens with its bookmarks, holds its fonts whole, and is linearized."""
    with pikepdf.open(BytesIO(content)) as pdf:
        pdf.Root.PageMode = pikepdf.Name.UseOutlines
        files = {file: pdf.make_stream(file, Length1=len(file)) for file in fonts.values()}
        for font in pdf.objects:
            is_font = isinstance(font, pikepdf.Dictionary) and font.get("/Subtype") == "/Type0"
            if is_font and (file := fonts.get(font.BaseFont.unparse())):
                _embed_whole(font, files[file])
        out = BytesIO()
        pdf.save(out, linearize=True, deterministic_id=True, fix_metadata_version=False)
    return out.getvalue()


def _whole_fonts(document: Any) -> Iterator[tuple[bytes, bytes]]:
    """Files by name. A collection, or a variable or colour font, cannot go in as it is."""
    for font in document.fonts.values():
        file = get_hb_object_data(font.hb_face)
        is_plain = not (font.bitmap or font.png or font.svg or font.colr or "fvar" in font.tables)
        if file.startswith(TRUE_TYPE) and is_plain:
            yield pikepdf.Object.parse(font.name).unparse(), file


def _embed_whole(font: pikepdf.Object, file: pikepdf.Object) -> None:
    """The subset kept the glyphs' numbers. WeasyPrint's own `full_fonts` is slower, and maps a
    glyph to its first character, which need not be the one that was set."""
    glyphs = font.DescendantFonts[0]
    descriptor = glyphs.FontDescriptor
    descriptor.FontFile2 = file
    if "/CIDSet" in descriptor:
        del descriptor["/CIDSet"]
    # The six letters before a plus sign mark a subset.
    name = pikepdf.Name("/" + str(font.BaseFont).partition("+")[2])
    font.BaseFont = glyphs.BaseFont = descriptor.FontName = name


def _libraries() -> dict[str, str]:
    major, rest = divmod(pango.pango_version(), 10_000)
    # WeasyPrint binds only the function that compares HarfBuzz's version with a given one.
    shaper = [0, 0, 0]
    for k in range(3):
        while harfbuzz.hb_version_atleast(*shaper[:k], shaper[k] + 1, *shaper[k + 1 :]):
            shaper[k] += 1
    return {name: version(name) for name in LIBRARIES} | {
        "pango": f"{major}.{rest // 100}.{rest % 100}",
        "harfbuzz": ".".join(map(str, shaper)) + " with subsetting" * bool(harfbuzz_subset),
        "qpdf": pikepdf.__libqpdf_version__,
        "zlib": zlib.ZLIB_RUNTIME_VERSION,
    }


def _font_hashes(document: Any) -> Iterator[tuple[str, str]]:
    for font in sorted(document.fonts.values(), key=lambda font: font.name):
        name = font.name.decode(errors="replace").partition("+")[2]
        yield f"font {name}", hashlib.sha256(get_hb_object_data(font.hb_face)).hexdigest()[:16]


def _without_hanging_spaces(html: str) -> str:
    """Where a run of text fits its line but for a last space, WeasyPrint sets its first word on a
    line alone. So no run ends in one: it moves into the next element, unless that cannot wrap."""
    html = re.sub(r"[ \n]+(?=</(?:p|li|dd|figcaption)>)", "", html)
    # Inside code the space would be a wide one, and inside a link it would be underlined.
    html = re.sub(r"(?<=[^>\s]) (?=<code>)", "<span> </span>", html)
    html = re.sub(r"([^>\s]|</(?:a|b|code)>)[ \n]+(?=<a href)", r"\1<span> </span>", html)
    inline = r'<(?:a|b|i|span)(?! class="whole")(?: [^>]*)?>'
    return re.sub(rf"([ \n]+|&nbsp;)({inline})", r"\2\1", html)


def _with_distinct_figures(html: str) -> str:
    """WeasyPrint keeps one image for each address, and moves its labels each time it draws it."""
    copies = count()
    return re.sub(r'src="data:image/svg\+xml', lambda m: f"{m[0]};copy={next(copies)}", html)


def _finish(document: Any, pdf: Any) -> None:
    if any(kind != "internal" for page in document.pages for kind, *_ in page.links):
        raise _reaches_out()
    # PDF/A forbids smoothing an image, which WeasyPrint asks for inside an SVG.
    for stream in pdf.objects:
        if "Interpolate" in getattr(stream, "extra", ()):
            stream.extra["Interpolate"] = "false"
    _aim_bookmarks(document, pdf)


def _aim_bookmarks(document: Any, pdf: Any) -> None:
    """WeasyPrint gives a page's bookmarks of different depths one destination."""
    entries = (each for each in pdf.objects if isinstance(each, dict) and "Dest" in each)
    places = (
        [reference, "/XYZ", x * POINTS_A_PIXEL, (page.height - y) * POINTS_A_PIXEL, 0]
        for page, reference in zip(document.pages, pdf.page_references, strict=True)
        for _, _, (x, y), _ in page.bookmarks
    )
    for entry, place in zip((each for each in entries if "Title" in each), places, strict=True):
        entry["Dest"] = Array(place)


def _reaches_out() -> InputError:
    cause = "The study's templates refer to something outside the report."
    return InputError([Problem("report.templates", cause, "Remove that address.")])


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Typesetting makes millions of objects that all live to its end, so sweeps only cost time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def _clock_held_at(moment: datetime) -> Iterator[None]:
    """Where fontTools subsets the fonts, it stamps them with the time."""
    before = os.environ.get(CLOCK)
    os.environ[CLOCK] = str(int(moment.timestamp()))
    try:
        yield
    finally:
        if before is None:
            del os.environ[CLOCK]
        else:
            os.environ[CLOCK] = before

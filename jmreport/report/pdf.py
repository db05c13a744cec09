"""HTML → PDF/A-2, the same bytes every time."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from weasyprint import HTML
from weasyprint.urls import FatalURLFetchingError, URLFetcher

from jmreport.errors import InputError, Problem

CLOCK = "SOURCE_DATE_EPOCH"
# Tags carry the figures' alt text and the tables' structure.
OPTIONS = {"pdf_variant": "pdf/a-2u", "pdf_tags": True}


def typeset(html: str, made: datetime) -> bytes:
    fetcher = URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
    try:
        with _clock_held_at(made):
            document = HTML(string=_without_hanging_spaces(html), url_fetcher=fetcher)
            return bytes(document.write_pdf(finisher=_finish, **OPTIONS))
    except FatalURLFetchingError:
        raise _reaches_out() from None


def _without_hanging_spaces(html: str) -> str:
    """Where a run of text fits its line but for a last space, WeasyPrint sets its first word on a
    line alone. So no run ends in one: it moves into the next element, unless that cannot wrap."""
    html = re.sub(r"[ \n]+(?=</(?:p|li|dd|figcaption)>)", "", html)
    # Inside code the space would be a wide one.
    html = re.sub(r"(?<=[^>\s]) (?=<code>)", "<span> </span>", html)
    inline = r'<(?:a|b|i|span)(?! class="whole")(?: [^>]*)?>'
    return re.sub(rf"([ \n]+|&nbsp;)({inline})", r"\2\1", html)


def _finish(document: Any, pdf: Any) -> None:
    if any(kind != "internal" for page in document.pages for kind, *_ in page.links):
        raise _reaches_out()
    # PDF/A forbids smoothing an image, which WeasyPrint asks for inside an SVG.
    for stream in pdf.objects:
        if "Interpolate" in getattr(stream, "extra", ()):
            stream.extra["Interpolate"] = "false"


def _reaches_out() -> InputError:
    cause = "The study's templates refer to something outside the report."
    return InputError([Problem("report.templates", cause, "Remove that address.")])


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

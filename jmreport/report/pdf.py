"""HTML → PDF/A-2, the same bytes every time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from weasyprint import HTML
from weasyprint.urls import URLFetcher

CLOCK = "SOURCE_DATE_EPOCH"


def typeset(html: str, made: datetime) -> bytes:
    fetcher = URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
    with _clock_held_at(made):
        document = HTML(string=html, url_fetcher=fetcher)
        # Tags carry the figures' alt text and the tables' structure.
        return bytes(document.write_pdf(pdf_variant="pdf/a-2u", pdf_tags=True))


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

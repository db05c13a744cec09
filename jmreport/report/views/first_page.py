"""Whether some text fits on the first page. It is judged without typesetting, and errs on the
safe side, so that the HTML and the PDF say the same."""

import math
import re

from markupsafe import Markup

from jmreport.report.presentation import Presentation
from jmreport.results.study import StudyRecord

# In points, as style/print.css sets them.
HEIGHTS = {"a4": 704, "letter": 654}
LINE, TITLE_LINE, LOGO, HEADER = 13.0, 15.0, 40.0, 62.0
SPACE_AROUND = {"h4": 12.0, "p": 2.7, "li": 1.0, "alert": 22.0, "answer": 12.0}
# A line holds nearly a tenth more, or about this many where the condensed faces are missing.
LETTERS_A_LINE, LETTERS_A_TITLE_LINE = 95, 58
BYLINE_WORDS = len("Study , version · Protocol · · Run on YYYY-MM-DD")
BLOCK = re.compile(r'<(h4|p|li)(?: class="([^"]*)")?>(.*?)</\1>', re.DOTALL)


def fits_first_page(html: str, study: StudyRecord, presentation: Presentation) -> bool:
    byline = f"{study.id} {study.version} {study.protocol or ''} {study.date or ''}"
    used = HEADER + LOGO * bool(presentation.logo)
    used += TITLE_LINE * math.ceil(len(study.title) / LETTERS_A_TITLE_LINE)
    used += LINE * (_lines(", ".join(study.authors)) + _lines(byline, BYLINE_WORDS))
    for tag, kind, text in BLOCK.findall(html):
        used += LINE * _lines(Markup(text).striptags()) + SPACE_AROUND.get(kind, SPACE_AROUND[tag])
    return used <= HEIGHTS[presentation.paper]


def _lines(text: str, more: int = 0) -> int:
    return math.ceil((len(text) + more) / LETTERS_A_LINE)

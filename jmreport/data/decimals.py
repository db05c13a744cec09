"""Decimal commas. 1,5 is plain, but 1,234 is read only where other numbers show what it means."""

import re
from collections.abc import Iterable

from jmreport.data.table import Cells

_DECIMAL = re.compile(r"[-+−]?[0-9]*([.,])[0-9]+(?:[eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks in those numbers that can be read in only one way."""
    marks: set[str] = set()
    for text in texts:
        for mark in ".,":
            if mark not in marks and mark in text and _is_decimal(text):
                marks.add(mark)
    return marks


def with_decimal_points(cells: Cells, file_marks: set[str], delimiter: str) -> Cells:
    marks = decimal_marks(cells.texts) or file_marks
    if "," not in marks and (marks or delimiter != ";"):
        return cells
    is_decimal = _DECIMAL.fullmatch if marks == {","} else _is_decimal
    doubtful = {text for text in cells.texts if "." in text and _MAYBE_THOUSANDS.fullmatch(text)}
    converted = Cells.of(t.replace(",", ".") if is_decimal(t) else t for t in cells.texts)
    return Cells(converted.texts, converted.codes[cells.codes], frozenset(doubtful))


def _is_decimal(text: str) -> bool:
    return bool(_DECIMAL.fullmatch(text)) and not _MAYBE_THOUSANDS.fullmatch(text)

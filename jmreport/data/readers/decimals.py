"""Decimal commas. 1,5 is plain, but 1,234 is read only where other numbers show what it means."""

from dataclasses import replace

from jmreport.data.readers.cells import Cells
from jmreport.data.readers.values import BEYOND
from jmreport.model.arrays import Bools

_DECIMAL = "[-+−]?[0-9]*[%s][0-9]+(?:[eE][-+]?[0-9]+)?"
_MAYBE_THOUSANDS = "[-+−]?[1-9][0-9]{0,2}[%s][0-9]{3}"


def decimal_marks(cells: Cells) -> set[str]:
    """The marks in those numbers that can be read in only one way."""
    return {mark for mark in ".," if _plainly_decimal(cells, mark).any()}


def with_decimal_points(cells: Cells, file_marks: set[str], delimiter: str) -> Cells:
    marks = decimal_marks(cells) or file_marks
    if "," not in marks and (marks or delimiter != ";"):
        return cells
    commas = cells.matches(_DECIMAL % ",") if marks == {","} else _plainly_decimal(cells, ",")
    doubtful = cells.take(cells.matches(f"(?:{BEYOND})?{_MAYBE_THOUSANDS % '.'}")).texts
    converted = cells.rewritten(commas, lambda text: text.replace(",", "."))
    return replace(converted, doubtful=frozenset(doubtful))


def _plainly_decimal(cells: Cells, mark: str) -> Bools:
    found = cells.matches(_DECIMAL % mark)
    return found & ~cells.matches(_MAYBE_THOUSANDS % mark) if found.any() else found

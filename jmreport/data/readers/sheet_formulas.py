"""Formulas that no spreadsheet has computed, which openpyxl would read as 0 or as empty."""

from collections.abc import Collection, Iterator
from typing import IO
from xml.etree.ElementTree import Element, iterparse, parse
from zipfile import ZipFile

lazy from openpyxl.utils import coordinate_to_tuple, range_boundaries


def awaits_calculation(archive: ZipFile) -> bool:
    """The mark of a program that stores placeholders. A spreadsheet takes it off when it saves."""
    # openpyxl reports the mark as set where the file does not mention it.
    books = (name for name in archive.namelist() if name.endswith("workbook.xml"))
    settings = (each for name in books for each in parse(archive.open(name)).iterfind("{*}calcPr"))
    return any(each.get("fullCalcOnLoad") in ("1", "true") for each in settings)


def uncomputed_rows(sheet: IO[bytes], columns: Collection[int], *, awaiting: bool) -> Iterator[int]:
    """Rows, from 1, with such a formula in one of these columns, which count from 0."""

    line = 0
    for _, row in iterparse(sheet):
        if not row.tag.endswith("}row"):
            continue
        line, column = int(row.get("r", line + 1)), 0
        space = row.tag.removesuffix("row")
        for cell in row:
            place = cell.get("r")
            column = coordinate_to_tuple(place)[1] if place else column + 1
            formula = cell.find(space + "f")
            if formula is None or _has_result(cell, cell.findtext(space + "v"), awaiting):
                continue
            # An array's formula stands in its first cell alone.
            span = formula.get("ref") if formula.get("t") == "array" else None
            last = (range_boundaries(span)[2] or column) if span else column
            if any(column <= k + 1 <= last for k in columns):
                yield line
                break
        row.clear()


def _has_result(cell: Element, stored: str | None, awaiting: bool) -> bool:
    if stored is None or (awaiting and stored in ("", "0")):
        return False
    # Empty text is a result, as of IF(A1 > 0, A1, "").
    return stored != "" or cell.get("t") == "str"

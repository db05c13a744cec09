"""Excel workbooks. A cell gives its stored value, whatever its display format."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np

from jmreport.data.cells import Cells
from jmreport.data.decimals import with_decimal_points
from jmreport.data.table import Table
from jmreport.data.typed import as_text, read_as
from jmreport.data.wanted import HEADER_SEARCH, Wanted, require_size
from jmreport.errors import InputError, Problem, RefusalError, listed, quoted, suggest
from jmreport.spec.sources import FileOptions

Places = set[tuple[int, int]]
"""Rows counted from 1, and columns from 0."""


def read_workbook(stream: BinaryIO, options: FileOptions, wanted: Wanted) -> Table:
    file = options.file
    with read_as("an xlsx workbook", file, "Save it again as .xlsx, with no password."):
        with ZipFile(stream) as archive:
            require_size(file, 0, unpacked_bytes=sum(p.file_size for p in archive.infolist()))
        with _opened(stream, values=True) as book:
            title = _sheet_title(book, options, wanted)
            label = f"{file} [{title}]" if options.sheet else file
            table, valueless = _table(label, _rows(book[title]), wanted)
        if valueless:
            with _opened(stream, values=False) as book:
                _require_computed(label, _rows(book[title]), valueless)
    return table


@contextmanager
def _opened(stream: BinaryIO, *, values: bool) -> Iterator[Any]:
    from openpyxl import load_workbook

    # It warns of styles and extensions that it would lose on saving.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(load_workbook(stream, read_only=True, data_only=values, keep_links=False)) as book,
    ):
        yield book


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    # Some programs state too small a range, which would cut rows off.
    sheet.reset_dimensions()
    return enumerate(sheet.iter_rows(), 1)


def _sheet_title(book: Any, options: FileOptions, wanted: Wanted) -> str:
    titles: dict[str, str] = {sheet.title.casefold(): sheet.title for sheet in book.worksheets}
    if options.sheet is not None:
        if options.sheet.casefold() not in titles:
            cause = f"{options.file} has no sheet {quoted(options.sheet)}."
            raise RefusalError(cause, suggest(options.sheet, titles.values()))
        return titles[options.sheet.casefold()]
    headers = {
        title: _header(islice(_rows(book[title]), HEADER_SEARCH), wanted)[1]
        for title in titles.values()
    }
    filled = [title for title, header in headers.items() if any(header)]
    # A sheet of notes has no row with two of the names.
    tables = [t for t in filled if sum(map(wanted.recognizes, headers[t])) > 1] or filled
    if len(tables) > 1:
        cause = f"{options.file} has several sheets: {listed(map(quoted, tables))}."
        raise RefusalError(cause, "Name one with `sheet`, or save it as a file of its own.")
    return next(iter(tables or titles.values()))


def _header(top: Iterable[tuple[int, Any]], wanted: Wanted) -> tuple[int, tuple[str, ...]]:
    candidates = ((line, tuple(as_text(cell.value) for cell in row)) for line, row in top)
    return max(candidates, key=lambda row: wanted.merit(*row), default=(1, ()))


def _table(file: str, rows: Iterator[tuple[int, Any]], wanted: Wanted) -> tuple[Table, Places]:
    """With the wanted cells that exist but hold no value."""
    top = list(islice(rows, HEADER_SEARCH))
    header_line, header = _header(top, wanted)
    kept: dict[int, list[str]] = {k: [] for k, name in enumerate(header) if wanted.keeps(name)}
    lines: list[int] = []
    valueless: Places = set()
    for line, row in chain(top[header_line:], rows):
        require_size(file, line, len(kept))
        valueless.update((line, k) for k in kept if k < len(row) and _is_valueless(row[k]))
        if any(as_text(cell.value) for cell in row):
            lines.append(line)
            for k, texts in kept.items():
                texts.append(as_text(row[k].value) if k < len(row) else "")
    wanted.require_rows(file, header, len(lines))
    # Numbers that were typed in as text may have decimal commas.
    columns = {
        header[k]: with_decimal_points(Cells.of(texts), set(), ",") for k, texts in kept.items()
    }
    return Table(file, header, header_line, np.array(lines, np.intp), columns), valueless


def _is_valueless(cell: Any) -> bool:
    # A formula whose result is empty text has another type, and a filler has no place.
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "row")


def _require_computed(file: str, rows: Iterator[tuple[int, Any]], valueless: Places) -> None:
    """A formula that no spreadsheet has computed yet would otherwise read as missing."""
    lines = tuple(
        line
        for line, row in rows
        if any(cell.data_type == "f" and (line, k) in valueless for k, cell in enumerate(row))
    )
    if lines:
        remedy = "Open the workbook in a spreadsheet program and save it, or paste the values."
        raise InputError([Problem(file, "A formula has no stored result.", remedy, rows=lines)])

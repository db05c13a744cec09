"""Excel workbooks. A cell gives its stored value, whatever its display format."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np
lazy from openpyxl import load_workbook

from jmreport.data.readers.cells import Cells
from jmreport.data.readers.column_request import HEADER_SEARCH, ColumnRequest, require_size
from jmreport.data.readers.decimals import with_decimal_points
from jmreport.data.readers.sheet_formulas import awaits_calculation, uncomputed_rows
from jmreport.data.readers.table import Table
from jmreport.data.readers.typed import as_text, read_as
from jmreport.errors import InputError, Problem, RefusalError, listed, quoted, suggest
from jmreport.spec.sources import FileOptions


def read_workbook(stream: BinaryIO, options: FileOptions, wanted: ColumnRequest) -> Table:
    file = options.file
    with read_as("an xlsx workbook", file, "Save it again as .xlsx, with no password."):
        with ZipFile(stream) as archive:
            require_size(file, 0, unpacked_bytes=sum(p.file_size for p in archive.infolist()))
            awaiting = awaits_calculation(archive)
        with _opened(stream) as book:
            title = _sheet_title(book, options, wanted)
            label = f"{file} [{title}]" if options.sheet else file
            header_line, header = _header(islice(_rows(book[title]), HEADER_SEARCH), wanted)
            kept = [k for k, name in enumerate(header) if wanted.keeps(name)]
            # openpyxl has no public way to a sheet's XML.
            with book[title]._get_source() as sheet:
                uncomputed = uncomputed_rows(sheet, kept, awaiting=awaiting)
                _refuse_formulas(label, tuple(line for line in uncomputed if line > header_line))
            rows = islice(_rows(book[title]), header_line, None)
            return _table(label, header_line, header, rows, wanted)


@contextmanager
def _opened(stream: BinaryIO) -> Iterator[Any]:

    # It warns of styles and extensions that it would lose on saving.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as book,
    ):
        yield book


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    # Some programs state too small a range, which would cut rows off.
    sheet.reset_dimensions()
    return enumerate(sheet.iter_rows(), 1)


def _sheet_title(book: Any, options: FileOptions, wanted: ColumnRequest) -> str:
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


def _header(top: Iterable[tuple[int, Any]], wanted: ColumnRequest) -> tuple[int, tuple[str, ...]]:
    candidates = ((line, tuple(as_text(cell.value) for cell in row)) for line, row in top)
    return max(candidates, key=lambda row: wanted.merit(*row), default=(1, ()))


def _table(
    file: str,
    header_line: int,
    header: tuple[str, ...],
    rows: Iterator[tuple[int, Any]],
    wanted: ColumnRequest,
) -> Table:
    kept: dict[int, list[str]] = {k: [] for k, name in enumerate(header) if wanted.keeps(name)}
    lines: list[int] = []
    for line, row in rows:
        require_size(file, line, len(kept))
        if any(as_text(cell.value) for cell in row):
            lines.append(line)
            for k, texts in kept.items():
                texts.append(as_text(row[k].value) if k < len(row) else "")
    wanted.require_rows(file, header, len(lines))
    # Numbers that were typed in as text may have decimal commas.
    columns = {
        header[k]: with_decimal_points(Cells.of(texts), set(), ",") for k, texts in kept.items()
    }
    return Table(file, header, header_line, np.array(lines, np.intp), columns)


def _refuse_formulas(file: str, lines: tuple[int, ...]) -> None:
    if lines:
        cause = "A formula has no stored result, or only a placeholder of 0."
        remedy = "Open the workbook in a spreadsheet program, recalculate it and save it."
        raise InputError([Problem(file, cause, remedy, rows=lines)])

"""CSV and TSV, as people and spreadsheets save them."""

import csv
import io
from array import array
from collections.abc import Iterator, MutableSequence
from itertools import chain, islice
from typing import BinaryIO

import numpy as np

from jmreport.data.readers.cells import Cells, gather_columns
from jmreport.data.readers.column_request import HEADER_SEARCH, ColumnRequest, require_size
from jmreport.data.readers.decimals import decimal_marks, with_decimal_points
from jmreport.data.readers.table import Table
from jmreport.errors import InputError, Problem
from jmreport.spec.sources import FileOptions
from jmreport.spec.text_files import decode

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 1000


def read_delimited(content: BinaryIO, options: FileOptions, wanted: ColumnRequest) -> Table:
    file = options.file
    stream, most_rows = _as_lines(content.read(), options)
    top = list(islice(stream, HEADER_SEARCH))
    skipped, delimiter = _find_header(top, wanted)
    records = _records(file, chain(top[skipped:], stream), delimiter, skipped)
    header_line, fields = next(records, (1, []))
    header = tuple(name.strip() for name in fields)
    kept = [i for i, name in enumerate(header) if wanted.keeps(name)]
    require_size(file, most_rows, len(kept))
    lines = array("q")
    rows = _whole_rows(file, header, header_line, delimiter, records, lines)
    sample = list(islice(rows, _SAMPLE_ROWS))
    found = gather_columns(chain(sample, rows), kept)
    wanted.require_rows(file, header, len(lines))
    marks = decimal_marks(Cells.of(chain.from_iterable(sample)))
    columns = {
        header[i]: with_decimal_points(cells, marks, delimiter)
        for i, cells in zip(kept, found, strict=True)
    }
    return Table(file, header, header_line, np.array(lines, np.intp), columns)


def _as_lines(raw: bytes, options: FileOptions) -> tuple[Iterator[str], int]:
    """With a bound on the number of rows."""
    most_rows = max(raw.count(b"\n"), raw.count(b"\r")) - 1
    require_size(options.file, most_rows)
    # A StringIO would take four bytes a character.
    utf8 = io.BytesIO(decode(raw, options.encoding).encode())
    return io.TextIOWrapper(utf8, "utf-8"), most_rows


def _whole_rows(
    file: str,
    header: tuple[str, ...],
    header_line: int,
    delimiter: str,
    records: Iterator[tuple[int, list[str]]],
    lines: MutableSequence[int],
) -> Iterator[list[str]]:
    """Adds each row's line to `lines`, and at the end refuses all that did not fit the header."""
    width = max((i + 1 for i, name in enumerate(header) if name), default=0)
    ragged: list[int] = []
    padded: list[int] = []
    for line, fields in records:
        is_long = len(fields) > len(header)
        if len(fields) < width or (is_long and "".join(fields[width:]).strip()):
            ragged.append(line)
            continue
        if is_long:
            padded.append(line)
        lines.append(line)
        yield fields
    # A spare empty field on only some rows may be the last cell, pushed along by a stray comma.
    if len(padded) < len(lines):
        ragged += padded
    if ragged:
        cause = f"The number of fields is not the {len(header)} of the header (line {header_line})."
        remedy = f"Fill in the row, remove notes, and quote any value that holds {delimiter!r}."
        if not lines:
            remedy += " If R wrote the file, use `row.names = FALSE`."
        raise InputError([Problem(file, cause, remedy, rows=tuple(sorted(ragged)))])


def _find_header(lines: list[str], wanted: ColumnRequest) -> tuple[int, str]:
    """The first line, and the delimiter, that give the most of the spec's names."""

    def merit(candidate: tuple[int, str]) -> tuple[int, int]:
        number, delimiter = candidate
        fields = [field.strip().strip('"').strip() for field in lines[number].split(delimiter)]
        return wanted.merit(number, fields)

    candidates = ((n, delimiter) for n in range(len(lines)) for delimiter in _DELIMITERS)
    return max(candidates, key=merit, default=(0, ","))


def _records(
    file: str, lines: Iterator[str], delimiter: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    # Without `strict`, an unclosed quote would swallow the rows below it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = skipped + 1
    try:
        for fields in reader:
            if "".join(fields).strip():
                yield start, fields
            start = skipped + reader.line_num + 1
    except csv.Error as error:
        cause = f"The row cannot be split into fields ({error})."
        remedy = 'Close each quote at the end of its field, and double any " inside it.'
        raise InputError([Problem(file, cause, remedy, rows=(start,))]) from None

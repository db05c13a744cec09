"""CSV and TSV, as people and spreadsheets save them."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np

from jmreport.data.decimals import decimal_marks, with_decimal_points
from jmreport.data.table import Cells, Table
from jmreport.data.wanted import HEADER_SEARCH, Wanted, require_size
from jmreport.errors import InputError, Problem
from jmreport.spec.sources import FileOptions
from jmreport.spec.text_files import decode

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 1000


def read_delimited(content: BinaryIO, options: FileOptions, wanted: Wanted) -> Table:
    file, raw = options.file, content.read()
    rows = max(raw.count(b"\n"), raw.count(b"\r")) - 1
    require_size(file, rows)
    stream = io.StringIO(decode(raw, options.encoding), newline=None)
    skipped, delimiter = _find_header(list(islice(stream, HEADER_SEARCH)), wanted)
    stream.seek(0)
    records = _records(file, islice(stream, skipped, None), delimiter, skipped)
    header_line, fields = next(records, (1, []))
    header = tuple(name.strip() for name in fields)
    kept: dict[int, list[str]] = {i: [] for i, name in enumerate(header) if wanted.keeps(name)}
    require_size(file, rows, len(kept))
    width = max((i + 1 for i, name in enumerate(header) if name), default=0)
    lines: list[int] = []
    lengths: list[int] = []
    ragged: list[int] = []
    sample: list[str] = []
    for line, fields in records:
        if len(fields) < width or (len(fields) > len(header) and "".join(fields[width:]).strip()):
            ragged.append(line)
            continue
        if len(lines) < _SAMPLE_ROWS:
            sample.extend(field.strip() for field in fields)
        lines.append(line)
        lengths.append(len(fields))
        for i, cells in kept.items():
            cells.append(fields[i])
    # A spare empty field on only some rows may be the last cell, pushed along by a stray comma.
    if min(lengths, default=0) <= len(header):
        ragged += [line for line, n in zip(lines, lengths, strict=True) if n > len(header)]
    if ragged:
        cause = f"The number of fields is not the {len(header)} of the header (line {header_line})."
        remedy = f"Fill in the row, remove notes, and quote any value that holds {delimiter!r}."
        if not lines:
            remedy += " If R wrote the file, use `row.names = FALSE`."
        raise InputError([Problem(file, cause, remedy, rows=tuple(sorted(ragged)))])
    wanted.require_rows(file, header, len(lines))
    marks = decimal_marks(sample)
    columns = {
        header[i]: with_decimal_points(Cells.of(c), marks, delimiter) for i, c in kept.items()
    }
    return Table(file, header, header_line, np.array(lines, np.intp), columns)


def _find_header(lines: list[str], wanted: Wanted) -> tuple[int, str]:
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

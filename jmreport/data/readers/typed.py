"""Columns that have types of their own, as the text that reads back to the very same values."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
lazy import pandas as pd

from jmreport.data.readers.cells import Cells
from jmreport.data.readers.column_request import ColumnRequest
from jmreport.data.readers.table import Table
from jmreport.errors import InputError, RefusalError, quoted


def as_text(value: object) -> str:
    match value:
        case None:
            return ""
        case bool() | np.bool_():
            return "TRUE" if value else "FALSE"
        case float() | np.floating():
            # Through its own shortest text, a single-precision 0.1 becomes 0.1.
            return "" if np.isnan(value) else repr(float(str(value)) + 0.0).removesuffix(".0")
        case date():
            return value.isoformat().removesuffix("T00:00:00")
        case bytes():
            return as_text(value.decode())
    return unicodedata.normalize("NFC", str(value)).strip()


def typed_table(
    file: str, header: Iterable[object], frame: pd.DataFrame, rows: int, wanted: ColumnRequest
) -> Table:
    """`frame` holds at least the wanted columns. Rows are counted from 1, below no header."""
    names = tuple(map(as_text, header))
    wanted.require_rows(file, names, rows)
    kept = ((as_text(name), column) for name, column in frame.items())
    columns = {name: _cells(column) for name, column in kept if wanted.keeps(name)}
    return Table(file, names, None, np.arange(1, rows + 1), columns)


def _cells(column: pd.Series[Any]) -> Cells:
    codes, distinct = column.factorize()
    single = getattr(column.dtype, "numpy_dtype", column.dtype) == np.float32
    values = list(np.asarray(distinct, np.float32) if single else distinct)
    # A missing value has the code -1, and so takes the last text.
    cells = Cells.of([*map(as_text, values), ""]).take(codes)
    is_text = column.dtype == "category" or all(isinstance(v, str | bytes) for v in values)
    return replace(cells, is_text=bool(is_text), is_literal=bool(is_text))


@contextmanager
def read_as(kind: str, file: str, remedy: str) -> Iterator[None]:
    """A damaged file can make a library raise nearly anything."""
    try:
        yield
    except InputError, RefusalError:
        raise
    except Exception as error:
        cause = f"{file} cannot be read as {kind}: {quoted(str(error) or type(error).__name__)}."
        raise RefusalError(cause, remedy) from error

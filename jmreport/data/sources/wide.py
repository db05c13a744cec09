"""A table with one column a visit, stacked into one with a row a visit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from jmreport.data.readers.cells import Cells
from jmreport.data.readers.column_request import require_size
from jmreport.data.readers.table import Table
from jmreport.errors import RefusalError, listed, quoted, suggest
from jmreport.spec.sources import Source
from jmreport.spec.syntax.formula import Variable

COLUMN = "(wide column)"
"""The stacked table's column that says from which of the file's a row came."""


def stacked(table: Table, source: Source, response: str | None) -> Table:
    """Each row keeps its line in the file, and the values of its other columns."""
    names, n = list(source.wide or ()), len(table.lines)
    require_size(table.file, n * len(names), len(table.columns))
    headers = [table.find(name) for name in names]
    for name, header in zip(names, headers, strict=True):
        if header is None:
            cause = f"There is no column {quoted(name)} in {table.file}."
            raise RefusalError(cause, suggest(name, table.header))
    if len(set(headers)) < len(headers):
        raise RefusalError("A column is listed twice.", "List each one once.")
    rows, visits = np.divmod(np.arange(n * len(names)), len(names))
    new = {COLUMN: Cells.of(names).take(visits)}
    if response is not None:
        values = _end_to_end([table.columns[str(h)] for h in headers])
        new[response] = values.take(visits * n + rows)
    columns = {header: cells.take(rows) for header, cells in table.columns.items()}
    return replace(
        table, header=(*table.header, *new), lines=table.lines[rows], columns=columns | new
    )


def _end_to_end(parts: list[Cells]) -> Cells:
    encoded = pa.concat_arrays([p.distinct.take(p.codes) for p in parts]).dictionary_encode()
    doubtful = frozenset(text for part in parts for text in part.doubtful)
    # A typed file may give the type of text to a column that is empty.
    is_text = any(part.is_text and not part.is_missing().all() for part in parts)
    return Cells(encoded.dictionary, np.asarray(encoded.indices, np.intp), doubtful, is_text)


def response_name(
    responses: Sequence[Variable], table: Table, subjects: Table | None
) -> str | None:
    """What the formulas call the stacked values: the name in their responses that is no column."""
    found: dict[str, str] = {}
    for response in responses:
        free = [name for name in response.columns if table.find(name) is None]
        if not free:
            cause = f"The response {response.label} is in the file, so nothing reads these columns."
            raise RefusalError(cause, "Call the response by a name that no column has, such as y.")
        free = [name for name in free if not (subjects and subjects.find(name))] or free
        found |= {name.casefold(): name for name in free}
    if len(found) > 1:
        raise RefusalError(
            f"These columns hold one measurement, but responses name {listed(found.values())}.",
            "Check the names, or give each endpoint its own `data` with its own `wide`.",
        )
    return next(iter(found.values()), None)

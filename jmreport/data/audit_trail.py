"""What became of each file's rows and columns."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np

from jmreport.data.ledger import Ledger
from jmreport.data.records import Exclusion, Input
from jmreport.data.selection import Selection
from jmreport.data.table import Cells, Table
from jmreport.model.arrays import Bools

Responses = dict[str, tuple[Selection, str]]
"""Each endpoint's rows, and the name of its response's column."""


def audit_trail(
    ledger: Ledger,
    digests: dict[Table, str],
    selections: Collection[Selection],
    responses: Responses,
) -> tuple[tuple[Input, ...], tuple[Exclusion, ...], dict[str, dict[str, Cells]]]:
    inputs: list[Input] = []
    exclusions = list(ledger.missing_cells)
    used: dict[str, dict[str, Cells]] = {}
    for table, digest in digests.items():
        own = [selection for selection in selections if selection.table is table]
        kept = _in_any(table, own)
        reasons = {row: why for s in own for row, why in ledger.dropped[s.source].items()}
        exclusions += [reasons[row] for row in np.flatnonzero(~kept).tolist()]
        exclusions += _unused_measurements(table, kept, responses)
        # This kind of path takes either slash.
        name = PureWindowsPath(table.file).name
        while name.casefold() in map(str.casefold, used):
            name = f"{len(used) + 1}-{name}"
        rows, headers = np.flatnonzero(kept), ledger.used_columns[table]
        used[name] = {h: cells.take(rows) for h, cells in table.columns.items() if h in headers}
        inputs.append(Input(table.file, digest, len(table.lines), name))
    files = [table.file for table in digests]
    exclusions.sort(key=lambda exclusion: (files.index(exclusion.file), exclusion.row))
    return tuple(inputs), tuple(exclusions), used


def _in_any(table: Table, selections: list[Selection]) -> Bools:
    found = np.full(len(table.lines), False)
    for selection in selections:
        found[selection.rows] = True
    return found


def _unused_measurements(table: Table, kept: Bools, responses: Responses) -> Iterator[Exclusion]:
    """Values that one endpoint's `where` removes from rows that another source keeps."""
    own = {e: (s, str(table.find(name))) for e, (s, name) in responses.items() if s.table is table}
    for endpoint, (selection, header) in own.items():
        # In a long table the row is another endpoint's measurement, and nothing is lost.
        read = _in_any(table, [other for other, theirs in own.values() if theirs == header])
        for row in np.flatnonzero(kept & ~read & ~table.columns[header].is_missing()).tolist():
            record = selection.ledger.dropped[selection.source][row]
            yield replace(record, reason=f"for {endpoint} only: {record.reason}")

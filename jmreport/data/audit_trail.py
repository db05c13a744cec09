"""What became of each file's rows and columns."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath

import numpy as np

from jmreport.data.ledger import Ledger
from jmreport.data.records import Exclusion, Input
from jmreport.data.selection import Selection
from jmreport.data.table import Cells, Table
from jmreport.model.arrays import Bools, Ints

Responses = dict[str, tuple[Selection, str]]
"""Each endpoint's rows, and the name of its response's column."""


@dataclass
class AuditTrail:
    """A file that serves the study and new patients too is one input, with the rows of both."""

    _rows: dict[Table, Bools] = field(default_factory=dict)
    _headers: dict[Table, set[str]] = field(default_factory=dict)
    _exclusions: list[Exclusion] = field(default_factory=list)

    def add_table(
        self, table: Table, rows: Ints, headers: Iterable[str], left_out: Iterable[Exclusion] = ()
    ) -> None:
        self._rows.setdefault(table, np.full(len(table.lines), False))[rows] = True
        self._headers.setdefault(table, set()).update(headers)
        self._exclusions += left_out

    def add_sources(
        self,
        ledger: Ledger,
        selections: Collection[Selection],
        responses: Responses,
        whose: str = "",
    ) -> None:
        """`whose` opens each reason."""
        left_out = list(ledger.missing_cells)
        for table in dict.fromkeys(selection.table for selection in selections):
            own = [selection for selection in selections if selection.table is table]
            kept = _in_any(table, own)
            reasons = {row: why for s in own for row, why in ledger.dropped[s.source].items()}
            left_out += [reasons[row] for row in np.flatnonzero(~kept).tolist()]
            left_out += _unused_measurements(table, kept, responses)
            self.add_table(table, np.flatnonzero(kept), ledger.used_columns[table])
        self._exclusions += (replace(each, reason=whose + each.reason) for each in left_out)

    def records(
        self, digests: dict[Table, str]
    ) -> tuple[tuple[Input, ...], tuple[Exclusion, ...], dict[str, dict[str, Cells]]]:
        inputs: list[Input] = []
        used: dict[str, dict[str, Cells]] = {}
        for table, digest in digests.items():
            # This kind of path takes either slash.
            name = PureWindowsPath(table.file).name
            while name.casefold() in map(str.casefold, used):
                name = f"{len(used) + 1}-{name}"
            rows, headers = np.flatnonzero(self._rows[table]), self._headers[table]
            used[name] = {h: cells.take(rows) for h, cells in table.columns.items() if h in headers}
            inputs.append(Input(table.file, digest, len(table.lines), name))
        files = [table.file for table in digests]
        exclusions = sorted(self._exclusions, key=lambda each: (files.index(each.file), each.row))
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

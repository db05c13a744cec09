"""What became of each file's rows and columns."""

from collections.abc import Collection
from pathlib import PureWindowsPath

import numpy as np

from jmreport.data.ledger import Ledger
from jmreport.data.records import Exclusion, Input
from jmreport.data.selection import Selection
from jmreport.data.table import Cells, Table


def audit_trail(
    ledger: Ledger, digests: dict[Table, str], selections: Collection[Selection]
) -> tuple[tuple[Input, ...], tuple[Exclusion, ...], dict[str, dict[str, Cells]]]:
    inputs: list[Input] = []
    exclusions = list(ledger.missing_cells)
    used: dict[str, dict[str, Cells]] = {}
    for table, digest in digests.items():
        kept = np.full(len(table.lines), False)
        for selection in selections:
            if selection.table is table:
                kept[selection.rows] = True
        exclusions += [ledger.dropped[table][row] for row in np.flatnonzero(~kept).tolist()]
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

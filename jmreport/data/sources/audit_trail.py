"""What became of each file's rows and columns."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from jmreport.data.readers.cells import Cells
from jmreport.data.readers.table import Table
from jmreport.data.sources.build_log import BuildLog
from jmreport.data.sources.selection import Selection
from jmreport.data.storage.records import Exclusion, Input, SourceRows
from jmreport.model.arrays import Bools, Ints
from jmreport.spec.document import KeyPath
from jmreport.spec.sources import Source

Responses = dict[str, tuple[Selection, str]]
"""Each endpoint's rows, and the name of its response's column."""

_SUFFIX = re.compile(r"\.[A-Za-z0-9]+( \(DataFrame\)$|$|(?= \[))")


@dataclass(frozen=True)
class UsedData:
    inputs: tuple[Input, ...]
    cells: dict[str, dict[str, Cells]]
    sources: dict[KeyPath, SourceRows]


@dataclass(frozen=True)
class LeftOut:
    exclusions: tuple[Exclusion, ...]
    patient_exclusions: dict[str, tuple[Exclusion, ...]]


@dataclass
class AuditTrail:
    """A file that also serves new patients or an alternative is one input, with the rows of all."""

    _under: KeyPath = ()
    _sources: dict[KeyPath, tuple[Table, Ints]] = field(default_factory=dict)
    _headers: dict[Table, set[str]] = field(default_factory=lambda: defaultdict(set))
    _exclusions: dict[str | None, list[Exclusion]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def of_alternative(self, name: str) -> AuditTrail:
        """Adds to the same rows and columns, but has exclusions of its own."""
        return AuditTrail(("alternatives", name), self._sources, self._headers)

    def add_table(
        self,
        key: KeyPath,
        table: Table,
        rows: Ints,
        headers: Iterable[str],
        left_out: Iterable[Exclusion] = (),
    ) -> None:
        self._sources[(*self._under, *key)] = table, rows
        self._headers[table].update(headers)
        self._exclusions[None] += left_out

    def add_sources(
        self,
        build_log: BuildLog,
        keys: Mapping[Source, KeyPath],
        selections: Collection[Selection],
        responses: Responses,
        rolls: Collection[Selection],
        prediction: str | None = None,
    ) -> None:
        """`rolls` gave the subjects or their follow-up, before any visit was dropped from them."""
        left_out = self._exclusions[prediction]
        left_out += build_log.missing_cells
        for table in dict.fromkeys(selection.table for selection in selections):
            own = [selection for selection in selections if selection.table is table]
            kept = _in_any(table, (selection.rows for selection in own))
            left_out += _dropped(own[::-1], ~kept)
            left_out += _unused_measurements(table, kept, responses)
        for selection in selections:
            rows, headers = selection.rows, build_log.used_columns[selection.table]
            for roll in rolls:
                if roll.source == selection.source:
                    measured = {roll.table.find(name) for _, name in responses.values()}
                    rows = _with_sole_records(roll, rows, headers - measured)
            if lent := build_log.lent[selection.source]:
                rows = np.unique(np.concatenate([rows, *lent]))
            self.add_table(keys[selection.source], selection.table, rows, headers)

    def usage(self, digests: dict[Table, str]) -> UsedData:
        inputs: list[Input] = []
        cells: dict[str, dict[str, Cells]] = {}
        sources: dict[KeyPath, SourceRows] = {}
        for table, digest in digests.items():
            own = {key: rows for key, (read, rows) in self._sources.items() if read is table}
            if not own:
                continue  # It was only read to be stacked by `wide`.
            name = _stored_name(table.name)
            while name.casefold() in map(str.casefold, cells):
                name = f"{len(cells) + 1}-{name}"
            used, headers = np.flatnonzero(_in_any(table, own.values())), self._headers[table]
            cells[name] = {h: c.take(used) for h, c in table.columns.items() if h in headers}
            inputs.append(Input(table.file, digest, len(np.unique(table.lines)), name))
            for key, rows in own.items():
                sources[key] = SourceRows(name, np.searchsorted(used, np.sort(rows)))
        return UsedData(tuple(inputs), cells, sources)

    def left_out(self, digests: dict[Table, str]) -> LeftOut:
        files = [table.file for table in digests]
        ordered = {
            whose: tuple(sorted(found, key=lambda each: (files.index(each.file), each.row)))
            for whose, found in self._exclusions.items()
        }
        of_patients = {whose: found for whose, found in ordered.items() if whose is not None}
        return LeftOut(ordered[None], of_patients)


def _stored_name(name: str) -> str:
    """Plain ASCII, which survives every file system and zip program."""
    stem = re.sub(r"[^A-Za-z0-9_.-]+", "_", _SUFFIX.sub("", name)).strip("_.")
    return f"{stem[:80] or 'table'}.csv"


def _with_sole_records(roll: Selection, rows: Ints, headers: Iterable[str]) -> Ints:
    """A dropped visit is still used where it alone gives a subject's id, follow-up or covariate."""
    kept = np.isin(roll.rows, rows)
    for header in sorted(headers) if not kept.all() else ():
        filled = ~roll.table.columns[header].is_missing()[roll.rows]
        sole = np.flatnonzero(filled & ~np.isin(roll.subjects, roll.subjects[filled & kept]))
        kept[sole[np.unique(roll.subjects[sole], return_index=True)[1]]] = True
    return roll.rows[kept]


def _in_any(table: Table, selected: Iterable[Ints]) -> Bools:
    found = np.full(len(table.lines), False)
    for rows in selected:
        found[rows] = True
    return found


def _unused_measurements(table: Table, kept: Bools, responses: Responses) -> Iterator[Exclusion]:
    """Values that one endpoint's `where` removes from rows that another source keeps."""
    own = {e: (s, str(table.find(name))) for e, (s, name) in responses.items() if s.table is table}
    for endpoint, (selection, header) in own.items():
        # In a long table the row is another endpoint's measurement, and nothing is lost.
        read = _in_any(table, (other.rows for other, theirs in own.values() if theirs == header))
        unused = kept & ~read & ~table.columns[header].is_missing()
        yield from _dropped([selection], unused, f"for {endpoint} only: ")


def _dropped(selections: list[Selection], rows: Bools, prefix: str = "") -> Iterator[Exclusion]:
    """One record a row, with the reason of the first of these selections to have dropped it."""
    waiting = rows.copy()
    for selection in selections:
        for dropped, reason in selection.build_log.dropped[selection.source]:
            yield from selection.exclusions(dropped[waiting[dropped]], prefix + reason)
            waiting[dropped] = False
    assert not waiting.any(), "a row left the analysis without a reason"

"""The rows and columns that a run used, as its folder keeps them and as a rerun reads them.

Nothing is detected or converted on the way back, and of `where` only bounds on the time are applied
again: with the other rows gone, a column could look like another kind, or lack a level.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from jmreport.data.readers.cells import Cells, gather_columns
from jmreport.data.readers.table import Table
from jmreport.data.storage.records import Exclusion, Input, SourceRows, as_runs
from jmreport.errors import RefusalError
from jmreport.model.arrays import Bools
from jmreport.results.base import Record
from jmreport.results.tables import as_text
from jmreport.spec.document import KeyPath
from jmreport.spec.syntax.levels import PLAIN_NUMBER

_RUN = re.compile(r"([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?")
_ROWS_AT_ONCE = 10_000
_RESTORE = "Restore the run folder from a copy."


class StoredTable(Record):
    file: str
    sha256: str
    rows: int
    """These three describe the original."""
    text_columns: tuple[str, ...]
    """Those to which the original gave the type of text or of categories."""
    not_numbers: dict[str, tuple[str, ...]]
    """By column: texts such as 1.234 that the original left ambiguous, and so were levels."""
    literal_columns: tuple[str, ...] = ()
    """Those in which a text such as NA is no missing value."""


class StoredSource(Record):
    table: str
    rows: str
    """Those that it selected, such as `1-4 7`, counted from 1 below the header."""


class DataIndex(Record):
    """The content of sources.json."""

    tables: dict[str, StoredTable]
    """By their names in data/."""
    sources: dict[str, StoredSource]
    """By the spec's key."""

    @staticmethod
    def of(
        inputs: Iterable[Input],
        cells: Mapping[str, Mapping[str, Cells]],
        sources: Mapping[KeyPath, SourceRows],
    ) -> DataIndex:
        tables = {}
        for each in inputs:
            in_doubt = {h: c for h, c in cells[each.name].items() if c.doubtful}
            doubtful = {h: sorted(c.doubtful.intersection(c.texts)) for h, c in in_doubt.items()}
            not_numbers = {header: tuple(texts) for header, texts in doubtful.items() if texts}
            tables[each.name] = StoredTable(
                file=each.file,
                sha256=each.sha256,
                rows=each.rows,
                text_columns=tuple(h for h, c in cells[each.name].items() if c.is_text),
                not_numbers=not_numbers,
                literal_columns=tuple(h for h, c in cells[each.name].items() if c.is_literal),
            )
        selected = {
            _dotted(key): StoredSource(table=source.name, rows=" ".join(as_runs(source.rows + 1)))
            for key, source in sources.items()
        }
        return DataIndex(tables=tables, sources=selected)


def stored_csv(columns: Mapping[str, Cells]) -> bytes:
    """The columns as CSV, with each text as it was read."""
    guarded = [c.rewritten(~c.matches(PLAIN_NUMBER.pattern), _guarded) for c in columns.values()]
    content = io.BytesIO()
    with io.TextIOWrapper(content, "utf-8", newline="") as text:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(map(_guarded, columns))
        for start in range(0, len(guarded[0].codes), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            writer.writerows(zip(*(cells.as_list(rows) for cells in guarded), strict=True))
        text.flush()
        return content.getvalue()


def _guarded(text: str) -> str:
    """Against spreadsheets. One leading apostrophe comes off again when the text is read."""
    return f"'{text}" if text.startswith("'") else as_text(text)


def _unguarded(cells: Cells) -> Cells:
    return cells.rewritten(cells.matches("(?s)'.*"), lambda text: text[1:])


def stored_rows(name: str, content: bytes) -> tuple[list[str], Iterator[list[str]]]:
    """The header and the rows of a CSV file that a run wrote."""
    rows = _even_rows(name, content)
    return next(rows), rows


def _even_rows(name: str, content: bytes) -> Iterator[list[str]]:
    try:
        with io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="") as text:
            reader = csv.reader(text, strict=True)
            yield (header := next(reader))
            for row in reader:
                if len(row) != len(header):
                    raise RefusalError(f"The rows of {name} differ in length.", _RESTORE)
                yield row
    except UnicodeError, StopIteration, csv.Error:
        raise RefusalError(f"{name} is not a table that a run wrote.", _RESTORE) from None


@dataclass(frozen=True)
class StoredData:
    index: DataIndex
    contents: Mapping[str, bytes]
    exclusions: tuple[Exclusion, ...]
    patient_exclusions: dict[str, tuple[Exclusion, ...]]
    under: KeyPath = ()
    """Where an alternative's sources stand in the index."""
    alternatives: dict[str, StoredData] = field(default_factory=dict)
    _tables: dict[str, Table] = field(default_factory=dict)

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(Input(t.file, t.sha256, t.rows, n) for n, t in self.index.tables.items())

    def table(self, key: KeyPath) -> tuple[Table, str]:
        """With the SHA-256 of its original."""
        source = self.index.sources.get(_dotted((*self.under, *key)))
        if source is None or source.table not in self.index.tables:
            raise RefusalError("The run folder holds no data for this source.", _RESTORE)
        if source.table not in self._tables:
            self._tables[source.table] = self._read(source.table)
        return self._tables[source.table], self.index.tables[source.table].sha256

    def selected(self, key: KeyPath) -> Bools:
        selected = np.full(len(self.table(key)[0].lines), False)
        for text in self.index.sources[_dotted((*self.under, *key))].rows.split():
            run = _RUN.fullmatch(text)
            if run is None or int(run[2] or run[1]) > len(selected):
                raise RefusalError("The stored data lack rows of this source.", _RESTORE)
            selected[int(run[1]) - 1 : int(run[2] or run[1])] = True
        return selected

    def _read(self, name: str) -> Table:
        header, rows = stored_rows(f"data/{name}", self.contents[name])
        header = [h.removeprefix("'") for h in header]
        about, found = self.index.tables[name], gather_columns(rows, range(len(header)))
        lines = np.arange(len(found[0].codes) if found else 0) + 2
        columns = {
            h: replace(
                _unguarded(cells),
                doubtful=frozenset(about.not_numbers.get(h, ())),
                is_text=h in about.text_columns,
                is_literal=h in about.literal_columns,
            )
            for h, cells in zip(header, found, strict=True)
        }
        return Table(f"data/{name}", tuple(header), 1, lines, columns)


def _dotted(key: KeyPath) -> str:
    return ".".join(map(str, key))

"""The rows and columns that a run used, as its folder keeps them and as a rerun reads them.

Nothing is detected or converted on the way back, and `where` is not applied again: with the other
rows gone, a column could look like another kind, or lack a level that the condition names.
"""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from jmreport.data.records import Exclusion, Input, SourceRows
from jmreport.data.table import Cells, Table
from jmreport.errors import RefusalError
from jmreport.model.arrays import Bools, Ints
from jmreport.results.base import Record
from jmreport.results.tables import as_text
from jmreport.spec.document import KeyPath

_RUN = re.compile(r"([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?")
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
    ) -> "DataIndex":
        tables = {}
        for each in inputs:
            doubtful = {h: sorted(c.doubtful & set(c.texts)) for h, c in cells[each.name].items()}
            not_numbers = {header: tuple(texts) for header, texts in doubtful.items() if texts}
            tables[each.name] = StoredTable(
                file=each.file,
                sha256=each.sha256,
                rows=each.rows,
                text_columns=tuple(h for h, c in cells[each.name].items() if c.is_text),
                not_numbers=not_numbers,
            )
        selected = {
            _dotted(key): StoredSource(table=source.name, rows=_as_runs(source.rows))
            for key, source in sources.items()
        }
        return DataIndex(tables=tables, sources=selected)


def stored_csv(columns: Mapping[str, Cells]) -> bytes:
    text = io.StringIO()
    # Before Python 3.13 the writer quotes only the line ends that it writes itself.
    has_return = any("\r" in t for h, cells in columns.items() for t in (h, *cells.texts))
    writer = csv.writer(text, lineterminator="\r\n" if has_return else "\n")
    writer.writerow(map(_guarded, columns))
    guarded = (replace(c, texts=tuple(map(_guarded, c.texts))) for c in columns.values())
    writer.writerows(zip(*(cells.as_list() for cells in guarded), strict=True))
    return text.getvalue().encode()


def _guarded(text: str) -> str:
    """Against spreadsheets. One leading apostrophe comes off again when the text is read."""
    return f"'{text}" if text.startswith("'") else as_text(text)


def stored_rows(name: str, content: bytes) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of a CSV file that a run wrote."""
    try:
        header, *rows = csv.reader(io.StringIO(content.decode(), newline=""), strict=True)
    except (ValueError, csv.Error):
        raise RefusalError(f"{name} is not a table that a run wrote.", _RESTORE) from None
    if any(len(row) != len(header) for row in rows):
        raise RefusalError(f"The rows of {name} differ in length.", _RESTORE)
    return header, rows


@dataclass(frozen=True)
class StoredData:
    index: DataIndex
    contents: Mapping[str, bytes]
    exclusions: tuple[Exclusion, ...]
    patient_exclusions: dict[str, tuple[Exclusion, ...]]
    _tables: dict[str, Table] = field(default_factory=dict)

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(Input(t.file, t.sha256, t.rows, n) for n, t in self.index.tables.items())

    def table(self, key: KeyPath) -> tuple[Table, str]:
        """With the SHA-256 of its original."""
        source = self.index.sources.get(_dotted(key))
        if source is None or source.table not in self.index.tables:
            raise RefusalError("The run folder holds no data for this source.", _RESTORE)
        if source.table not in self._tables:
            self._tables[source.table] = self._read(source.table)
        return self._tables[source.table], self.index.tables[source.table].sha256

    def selected(self, key: KeyPath) -> Bools:
        selected = np.full(len(self.table(key)[0].lines), False)
        for text in self.index.sources[_dotted(key)].rows.split():
            run = _RUN.fullmatch(text)
            if run is None or int(run[2] or run[1]) > len(selected):
                raise RefusalError("The stored data lack rows of this source.", _RESTORE)
            selected[int(run[1]) - 1 : int(run[2] or run[1])] = True
        return selected

    def _read(self, name: str) -> Table:
        header, rows = stored_rows(f"data/{name}", self.contents[name])
        header = [h.removeprefix("'") for h in header]
        about = self.index.tables[name]
        columns = {
            h: replace(
                Cells.of(row[k].removeprefix("'") for row in rows),
                doubtful=frozenset(about.not_numbers.get(h, ())),
                is_text=h in about.text_columns,
            )
            for k, h in enumerate(header)
        }
        return Table(f"data/{name}", tuple(header), 1, np.arange(len(rows)) + 2, columns)


def _dotted(key: KeyPath) -> str:
    return ".".join(map(str, key))


def _as_runs(rows: Ints) -> str:
    runs = np.split(rows + 1, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
    return " ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)

"""What a user's files seem to hold, going by their columns' names and values."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jmreport.data.readers.cells import Cells
from jmreport.data.readers.column_request import ColumnRequest
from jmreport.data.readers.formats import read_file
from jmreport.data.readers.table import Table
from jmreport.data.readers.values import DATE, as_numbers, is_binary, natural_order
from jmreport.errors import InputError, Problem, RefusalError, legible
from jmreport.model.arrays import Ints
from jmreport.spec import limits
from jmreport.spec.sources import FileOptions, known_encoding, readable_file

# Each in order of preference.
IDS = ("usubjid", "id", "subjid", r"(subject|patient|participant|pat|subj)[ _.]?(id|no)?", r".*id")
TIMES = (
    "ady",
    r"(time|day|week|month|year)s?|t",
    r".*(time|day|week|month|year).*",
    r"a?visit.*|period",
    "age",
)
STATUSES = ("cnsr", "status", r".*(status|event|death|dead|died|cens).*")
FOLLOW_UP = ("aval", "exit", r".*(time|day|week|month|year|follow|surv).*", "end|stop")
ADAM = "paramcd|p?chg|ablfl|anl01fl|dtype"
LEVELS_SHOWN = 8
MOST_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class Survey:
    file: str
    """As the spec names it."""
    table: Table
    id: str
    rows: Ints
    encoding: str | None
    parameter: str | None = None
    """The PARAMCD of these rows, in an ADaM table."""

    def cells(self, name: str) -> Cells:
        return self.table.columns[name].take(self.rows)

    def names(self, patterns: Iterable[str]) -> list[str]:
        return [
            name
            for name in dict.fromkeys(_matching(self.table.columns, patterns))
            if name != self.id
        ]

    def named(self, patterns: Iterable[str]) -> str | None:
        return next(iter(self.names(patterns)), None)

    def is_numeric(self, name: str) -> bool:
        cells = self.cells(name)
        present = ~cells.is_missing()
        return bool(present.any() and np.isfinite(as_numbers(cells)[present]).all())

    def levels(self, name: str) -> list[str]:
        cells = self.cells(name)
        return sorted(cells.take(~cells.is_missing()).texts, key=natural_order)

    @property
    def is_repeated(self) -> bool:
        return len(self.cells(self.id).distinct) < len(self.rows)

    def varies_within_subjects(self, name: str) -> bool:
        ids, cells = self.cells(self.id), self.cells(name)
        one_of_each = np.empty(len(ids.distinct), np.intp)
        one_of_each[ids.codes] = cells.codes
        return bool((one_of_each[ids.codes] != cells.codes).any())

    def family(self, name: str) -> str:
        return "bernoulli" if is_binary(as_numbers(self.cells(name))) else "gaussian"

    def description(self, name: str) -> str:
        cells, levels = self.cells(name), self.levels(name)
        if len(levels) <= LEVELS_SHOWN:
            found = ", ".join(levels) or "empty"
        elif self.is_numeric(name):
            values = as_numbers(cells)
            found = f"numbers from {np.nanmin(values):g} to {np.nanmax(values):g}"
        else:
            found = "dates" if DATE.fullmatch(levels[0]) else f"text, {len(levels):,} values"
        missing = int(cells.is_missing().sum())
        return found + f"; {missing:,} missing" * bool(missing)

    def by_parameter(self) -> list[Survey]:
        if (name := self.named(["paramcd"])) is None:
            return [self]
        cells = self.cells(name)
        return [
            replace(self, rows=self.rows[cells.codes == k], parameter=code)
            for k, code in enumerate(cells.texts)
        ]


class _HeaderAlone(ColumnRequest):
    def keeps(self, header: str) -> bool:
        return False


def survey(path: Path, home: Path, encoding: str | None = None) -> Survey:
    """`home` is the folder of the spec."""
    file = Path(os.path.relpath(path.resolve(), home)).as_posix()
    try:
        if legible(file) != file:
            cause = "Its path is not UTF-8, so a spec cannot name it."
            raise RefusalError(cause, "Rename it, or write the spec in its folder with `--out`.")
        options = FileOptions(readable_file(file), undecodable="replace")
        if options.format not in ("workbook", "parquet"):
            options = replace(options, encoding=known_encoding(encoding))
        outline, _ = read_file(path, options, _HeaderAlone())
        table, _ = read_file(path, options, _likeliest(outline))
    except RefusalError as refusal:
        raise InputError([Problem(str(path), refusal.cause, refusal.remedy)]) from None
    subject = next(_matching(table.columns, (*IDS, ".+")))
    return Survey(file, table, subject, np.arange(len(table.lines)), options.encoding)


def _likeliest(outline: Table) -> ColumnRequest:
    """A run holds only the columns that it names, so a file may have far too many to hold."""
    telling = (*IDS[:-1], ADAM, "entry", *STATUSES[:2], *TIMES[:2], FOLLOW_UP[0])
    patterns = (*telling, *STATUSES, *TIMES, *FOLLOW_UP, *IDS)
    room = min(MOST_COLUMNS, limits.CELLS // (2 * len(outline.lines)))
    likely = list(dict.fromkeys(_matching(outline.header, patterns)))[: room * 3 // 4]
    names = list(dict.fromkeys([*likely, *filter(None, outline.header)]))[:room]
    if not names:
        raise RefusalError("No column has a name.", "Give the file a header.")
    return ColumnRequest(frozenset(name.casefold() for name in names))


def _matching(names: Collection[str], patterns: Iterable[str]) -> Iterator[str]:
    for pattern in patterns:
        yield from (name for name in names if re.fullmatch(pattern, name, re.I | re.DOTALL))

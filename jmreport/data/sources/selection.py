"""The rows of a table that one source of the spec stands for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jmreport.data.readers.cells import Cells
from jmreport.data.readers.table import Table
from jmreport.data.readers.values import (
    NUMBER,
    NotNumbers,
    ValueKind,
    appearance,
    as_levels,
    as_numbers,
    binary_kind,
    is_binary,
    why_not_numbers,
)
from jmreport.data.sources.build_log import BuildLog
from jmreport.data.sources.wide import COLUMN
from jmreport.data.storage.records import LISTED_SINGLY, Exclusion, in_runs
from jmreport.errors import InputError, Problem, RefusalError, listed, quoted, suggest
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.spec.sources import Source
from jmreport.spec.syntax.levels import level_key
from jmreport.spec.syntax.times import TIME


@dataclass(frozen=True, eq=False)
class Selection:
    build_log: BuildLog
    table: Table
    source: Source
    rows: Ints
    subjects: Ints
    times: Floats
    """Zero in a source without a time."""
    spare: Selection | None = None
    """The rows that were dropped for their time alone."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: Ints | Bools) -> Self:
        rows, subjects, times = self.rows[which], self.subjects[which], self.times[which]
        return replace(self, rows=rows, subjects=subjects, times=times)

    @property
    def firsts(self) -> Self:
        """Each subject's first row."""
        return self.take(np.diff(self.subjects, prepend=-1) > 0)

    def with_spare(self, more: Selection) -> Self:
        parts = [more] if self.spare is None else [self.spare, more]
        rows = np.concatenate([part.rows for part in parts])
        subjects = np.concatenate([part.subjects for part in parts])
        times = np.concatenate([part.times for part in parts])
        return replace(
            self, spare=replace(self, rows=rows, subjects=subjects, times=times, spare=None)
        )

    def has_column(self, name: str) -> bool:
        return self.table.find(name) is not None

    def has(self, name: str) -> bool:
        return self.has_column(name) or self.is_time(name)

    @property
    def has_computed_time(self) -> bool:
        time = self.source.time
        return time is not None and (bool(self.source.wide) or not self.has_column(time))

    @property
    def time_name(self) -> str | None:
        """What formulas call the time."""
        return TIME if self.has_computed_time and not self.source.wide else self.source.time

    def is_time(self, name: str) -> bool:
        if (time := self.time_name) is None:
            return False
        if self.has_computed_time:
            return name.casefold() == time.casefold()
        return self.table.find(name) == self.table.find(time)

    def filters_by_time(self, name: str) -> bool:
        """Beside `time: time / 7`, a `where` means the file's column, as that expression does."""
        hidden = self.has_computed_time and not self.source.wide and self.has_column(name)
        return self.is_time(name) and not hidden

    def cells(self, name: str) -> Cells:
        header = self.table.find(name)
        if header is None:
            raise no_column(name, [self])
        self.build_log.used_columns[self.table].add(header)
        return self.table.columns[header].take(self.rows)

    def problem(self, which: Bools, cause: str, remedy: str) -> Problem:
        return self.table.problem(self.rows[which], cause, remedy)

    def refuse(self, which: Bools, cause: str, remedy: str) -> None:
        """Notes a problem if there is any such row, and goes on to find the others."""
        if which.any():
            self.build_log.problems.append(self.problem(which, cause, remedy))

    def examples(self, name: str, which: Bools) -> str:
        return listed(map(quoted, self.cells(name).take(which).texts), 5)

    def exclusions(self, rows: Ints, reason: str) -> list[Exclusion]:
        """`rows` are the table's, and need not be among these."""
        if not self.source.wide:
            return self._records(rows, reason)
        columns = self.table.columns[COLUMN].take(rows)
        return [
            record
            for code, name in enumerate(columns.texts)
            for record in self._records(rows[columns.codes == code], f"{name}: {reason}")
        ]

    def _records(self, rows: Ints, reason: str) -> list[Exclusion]:
        lines = self.table.lines[rows]
        if len(rows) > LISTED_SINGLY:
            return in_runs(self.table.file, lines, reason)
        ids = self.table.columns[str(self.table.find(self.source.id))].take(rows).as_list()
        pairs = zip(lines.tolist(), ids, strict=True)
        return [Exclusion(self.table.file, *row, reason) for row in pairs]

    def without(self, which: Bools, reason: str) -> Self:
        """The only way for a row to leave the analysis."""
        self.build_log.dropped[self.source].append((self.rows[which], reason))
        return self.take(~which)

    def numbers(self, name: str) -> Floats:
        """NaN where missing, and where a problem has been noted."""
        cells = self.cells(name)
        numbers = as_numbers(cells)
        self.refuse_as_numbers(name, np.flatnonzero(np.isnan(numbers) & ~cells.is_missing()))
        return numbers

    def refuse_as_numbers(self, name: str, places: Ints) -> None:
        """Notes that the cells at these places hold no numbers."""
        if len(places):
            unread = np.isin(np.arange(len(self)), places)
            self.build_log.problems.extend(self._not_numbers(name, unread).error().problems)

    def column(self, name: str) -> tuple[Floats, ValueKind]:
        """Numbers if every value is one and the file does not say otherwise, and else levels."""
        cells = self.cells(name)
        numbers = as_numbers(cells)
        unread = np.isnan(numbers) & ~cells.is_missing()
        binary = is_binary(numbers)
        if not unread.any() and (binary or not cells.is_text):
            return numbers, binary_kind(cells) if binary else NUMBER
        codes, labels = as_levels(cells)
        spellings = Counter(looks := list(map(appearance, labels)))
        if twins := [code for code, look in enumerate(looks) if spellings[look] > 1]:
            rows = np.isin(codes, twins)
            cause = (
                f"Values of {name} differ only by letter case, spacing or invisible characters: "
                f"{self.examples(name, rows)}."
            )
            remedy = "Spell each level in one way, and give different levels different names."
            raise InputError([self.problem(rows, cause, remedy)])
        return codes, ValueKind(labels, not_numbers=self._not_numbers(name, unread))

    def declared_levels(self, name: str, levels: Sequence[str], remedy: str) -> Floats:
        """Each row's position in `levels`. NaN where missing, or where a problem has been noted."""
        cells = self.cells(name)
        position = {level_key(level): i for i, level in enumerate(levels)}
        codes = cells.mapped(lambda text: position.get(level_key(text), np.nan))
        if (unlisted := np.isnan(codes) & ~cells.is_missing()).any():
            cause = f"{name} holds {self.examples(name, unlisted)}, which the spec does not list."
            self.refuse(unlisted, cause, f"The spec lists {listed(levels)}. {remedy}")
        return codes

    def _not_numbers(self, name: str, unread: Bools) -> NotNumbers:
        cause, remedy = why_not_numbers(name, self.cells(name).take(unread).texts)
        return NotNumbers(self.table.file, cause, remedy, self.table.lines[self.rows[unread]])


def no_column(name: str, searched: Sequence[Selection], others: Sequence[str] = ()) -> RefusalError:
    files = " or ".join(dict.fromkeys(selection.table.file for selection in searched))
    headers = [header for selection in searched for header in selection.table.header if header]
    cause = f"There is no column {quoted(name)} in {files}."
    return RefusalError(cause, suggest(name, [*headers, *others]))

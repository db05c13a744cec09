"""The rows of a table that one source of the spec stands for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jmreport.data.cells import Cells
from jmreport.data.ledger import Ledger
from jmreport.data.records import Exclusion
from jmreport.data.table import Table
from jmreport.data.values import (
    BINARY,
    NUMBER,
    Kind,
    NotNumbers,
    appearance,
    as_levels,
    as_numbers,
    is_binary,
    why_not_numbers,
)
from jmreport.errors import InputError, Problem, RefusalError, listed, quoted, suggest
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.spec.levels import level_key
from jmreport.spec.sources import Source


@dataclass(frozen=True, eq=False)
class Selection:
    ledger: Ledger
    table: Table
    source: Source
    rows: Ints
    subjects: Ints
    times: Floats
    """Zero in a source without a time."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: Ints | Bools) -> Self:
        rows, subjects, times = self.rows[which], self.subjects[which], self.times[which]
        return replace(self, rows=rows, subjects=subjects, times=times)

    def has(self, name: str) -> bool:
        return self.table.find(name) is not None

    def is_time(self, name: str) -> bool:
        time = self.source.time
        return time is not None and self.table.find(name) == self.table.find(time)

    def cells(self, name: str) -> Cells:
        header = self.table.find(name)
        if header is None:
            raise no_column(name, [self])
        self.ledger.used_columns[self.table].add(header)
        return self.table.columns[header].take(self.rows)

    def problem(self, which: Bools, cause: str, remedy: str) -> Problem:
        return self.table.problem(self.rows[which], cause, remedy)

    def refuse(self, which: Bools, cause: str, remedy: str) -> None:
        """Notes a problem if there is any such row, and goes on to find the others."""
        if which.any():
            self.ledger.problems.append(self.problem(which, cause, remedy))

    def examples(self, name: str, which: Bools) -> str:
        return listed(map(quoted, self.cells(name).take(which).texts), 5)

    def exclusions(self, rows: Ints, reason: str) -> list[Exclusion]:
        """`rows` are the table's, and need not be among these."""
        lines = self.table.lines[rows].tolist()
        ids = self.table.columns[str(self.table.find(self.source.id))].take(rows).as_list()
        return [Exclusion(self.table.file, *row, reason) for row in zip(lines, ids, strict=True)]

    def without(self, which: Bools, reason: str) -> Self:
        """The only way for a row to leave the analysis."""
        self.ledger.dropped[self.source].append((self.rows[which], reason))
        return self.take(~which)

    def numbers(self, name: str) -> Floats:
        """NaN where missing, and where a problem has been noted."""
        cells = self.cells(name)
        numbers = as_numbers(cells)
        if (unread := np.isnan(numbers) & ~cells.is_missing()).any():
            self.ledger.problems.extend(self._not_numbers(name, unread).error().problems)
        return numbers

    def column(self, name: str) -> tuple[Floats, Kind]:
        """Numbers if every value is one and the file does not say otherwise, and else levels."""
        cells = self.cells(name)
        numbers = as_numbers(cells)
        unread = np.isnan(numbers) & ~cells.is_missing()
        binary = is_binary(numbers)
        if not unread.any() and (binary or not cells.is_text):
            return numbers, BINARY if binary else NUMBER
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
        return codes, Kind(labels, not_numbers=self._not_numbers(name, unread))

    def declared_levels(self, name: str, levels: Sequence[str], remedy: str) -> Floats:
        """Each row's position in `levels`. NaN where missing, or where a problem has been noted."""
        cells = self.cells(name)
        position = {level_key(level): i for i, level in enumerate(levels)}
        found = [position.get(level_key(text), np.nan) for text in cells.texts]
        codes = np.array(found, float)[cells.codes]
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

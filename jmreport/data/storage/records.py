"""What a run records about its data."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Ints

LISTED_SINGLY = 1000
"""More rows than this with one reason are recorded in runs, which take far less room."""
_RUNS_A_RECORD = 1000
"""So that they fit into a spreadsheet's cell."""


@dataclass(frozen=True, slots=True)
class Exclusion:
    """A row, or one endpoint's cell in it, that the analysis leaves out."""

    file: str
    row: int
    """The line number in the file."""
    subject: str
    reason: str
    runs: str = ""
    """In a record of many rows, all of them, as in `2-40 43`. `row` is then the first."""

    @staticmethod
    def read(file: str, rows: str, subject: str, reason: str) -> Exclusion:
        """From a row of the exclusions table."""
        first = rows.partition(" ")[0].partition("-")[0]
        return Exclusion(file, int(first), subject, reason, "" if rows == first else rows)

    @property
    def count(self) -> int:
        ends = (run.split("-") for run in self.runs.split())
        return sum(int(run[-1]) - int(run[0]) + 1 for run in ends) or 1


def as_runs(numbers: Ints) -> list[str]:
    """Rising numbers as `1-4`, `7` and so on."""
    firsts = numbers[np.diff(numbers, prepend=-2) > 1]
    lasts = numbers[np.diff(numbers, append=np.inf) > 1]
    runs = zip(firsts.tolist(), lasts.tolist(), strict=True)
    return [f"{first}-{last}" if last > first else str(first) for first, last in runs]


def in_runs(file: str, lines: Ints, reason: str) -> list[Exclusion]:
    runs = as_runs(np.sort(lines))
    parts = (runs[k : k + _RUNS_A_RECORD] for k in range(0, len(runs), _RUNS_A_RECORD))
    return [Exclusion.read(file, " ".join(part), "", reason) for part in parts]


def rows_by_reason(exclusions: Iterable[Exclusion]) -> list[tuple[str, int]]:
    counts: Counter[str] = Counter()
    for exclusion in exclusions:
        counts[exclusion.reason] += exclusion.count
    return sorted(counts.items())


@dataclass(frozen=True)
class Input:
    file: str
    """As written in the spec, with its sheet if that is named."""
    sha256: str
    rows: int
    """All data rows, whether used or not."""
    name: str
    """Of its copy in a run folder's data/."""


@dataclass(frozen=True, eq=False)
class SourceRows:
    """The rows that one source uses, counted within the copy of this name."""

    name: str
    rows: Ints

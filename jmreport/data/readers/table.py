"""A table as text, whatever kind of file it came from."""

from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np

from jmreport.data.readers.cells import Cells
from jmreport.errors import InputError, Problem, quoted
from jmreport.model.arrays import Ints


@dataclass(frozen=True, eq=False)
class Table:
    file: str
    """As written in the spec, with its sheet if that is named."""
    header: tuple[str, ...]
    header_line: int | None
    lines: Ints
    """The line on which each row starts."""
    columns: dict[str, Cells]
    """Only those that the spec mentions."""

    @property
    def name(self) -> str:
        # This kind of path takes either slash.
        return PureWindowsPath(self.file).name

    def find(self, name: str) -> str | None:
        """The header that a name in the spec stands for. An exact spelling wins."""
        matches = [header for header in self.header if header == name]
        matches = matches or [h for h in self.header if h.casefold() == name.casefold()]
        if len(matches) > 1:
            cause = f"{len(matches)} columns are called {quoted(name)}."
            raise InputError([Problem(self.file, cause, "Rename all but one.", self.header_line)])
        return matches[0] if matches else None

    def problem(self, rows: Ints, cause: str, remedy: str) -> Problem:
        return Problem(self.file, cause, remedy, rows=tuple(np.unique(self.lines[rows]).tolist()))

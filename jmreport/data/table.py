"""A table as text, whatever kind of file it came from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

import numpy as np

from jmreport.errors import InputError, Problem, quoted
from jmreport.model.arrays import Bools, Ints
from jmreport.spec.levels import MISSING


@dataclass(frozen=True)
class Cells:
    """One column. Each distinct text is held, and later interpreted, only once."""

    texts: tuple[str, ...]
    codes: Ints
    doubtful: frozenset[str] = frozenset()
    """Texts such as 1.234, in a file that may use the point to separate thousands."""
    is_text: bool = False
    """The file gives the column the type of text, so its digits may be codes, as of sites."""

    @staticmethod
    def of(cells: Iterable[str]) -> "Cells":
        index: dict[str, int] = {}
        codes = np.array([index.setdefault(cell.strip(), len(index)) for cell in cells], np.intp)
        return Cells(tuple(index), codes)

    def take(self, rows: Ints) -> "Cells":
        """These rows, without the texts that they do not use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        texts = tuple(self.texts[code] for code in np.flatnonzero(used).tolist())
        return replace(self, texts=texts, codes=(np.cumsum(used) - 1)[codes])

    def is_missing(self) -> Bools:
        return np.array([text.casefold() in MISSING for text in self.texts], bool)[self.codes]

    def as_list(self) -> list[str]:
        return [self.texts[code] for code in self.codes.tolist()]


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

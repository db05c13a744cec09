"""Which columns to hold in memory, and how they show where a table's header is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from jmreport.errors import InputError, Problem, RefusalError
from jmreport.spec import limits
from jmreport.spec.syntax.levels import MISSING, PLAIN_NUMBER

HEADER_SEARCH = 50
"""Rows in which a header may stand."""
_WORD = re.compile(r"[^;\t|]*[^\W\d][^;\t|]*")


@dataclass(frozen=True)
class ColumnRequest:
    names: frozenset[str] | None = None
    """In folded case. None stands for all, and the header is then the row with the most words."""
    may_be_empty: bool = False

    def keeps(self, header: str) -> bool:
        return self.names is None or header.casefold() in self.names

    def recognizes(self, header: str) -> bool:
        if self.names is not None:
            return self.keeps(header)
        is_value = header.casefold() in MISSING or PLAIN_NUMBER.fullmatch(header.replace(",", "."))
        return not is_value and bool(_WORD.fullmatch(header))

    def merit(self, row: int, fields: Iterable[str]) -> tuple[int, int]:
        """Greatest for the first row that has the most of the names."""
        filled = [field for field in fields if field]
        known = len({field.casefold() for field in filled if self.recognizes(field)})
        return known, -row if known else len(filled)

    def require_rows(self, file: str, header: tuple[str, ...], rows: int) -> None:
        if not rows and not (self.may_be_empty and header):
            remedy = "Give a header, and one row of data a line below it."
            raise InputError([Problem(file, "The file has no rows of data.", remedy)])


def require_size(file: str, rows: int, columns: int = 0, unpacked_bytes: int = 0) -> None:
    """To be called before the rows are held, since a small file can unpack to a huge table."""
    for found, limit, what in (
        (rows, limits.ROWS, "rows"),
        (rows * columns, limits.CELLS, "cells in the columns that the spec names"),
        (unpacked_bytes, limits.UNPACKED_BYTES, "bytes once unpacked"),
    ):
        if found > limit:
            cause = f"{file} has more than the limit of {limit:,} {what}."
            raise RefusalError(cause, "Check that it is the right file, and cut what is not used.")

"""One column of text. It is held in Arrow, since a million numbers are a million distinct texts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jmreport.model.arrays import Bools, Ints
from jmreport.spec.syntax.levels import MISSING

_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Cells:
    distinct: pa.LargeStringArray
    """Each text is held, and later interpreted, only once."""
    codes: Ints
    doubtful: frozenset[str] = frozenset()
    """Texts such as 1.234, in a file that may use the point to separate thousands."""
    is_text: bool = False
    """The file gives the column the type of text, so its digits may be codes, as of sites."""
    is_literal: bool = False
    """The file has its own mark for a missing value, so NA is a text, as for North America."""

    @staticmethod
    def of(texts: Iterable[str]) -> Cells:
        return _encoded([pa.array(texts, pa.large_string())])

    @property
    def texts(self) -> list[str]:
        """The distinct ones, which `codes` index. Each call makes them anew."""
        return list(self.distinct.to_pylist())

    def as_list(self, rows: slice = slice(None)) -> list[str]:
        return list(self.distinct.take(self.codes[rows]).to_pylist())

    def mapped(self, value_of: Callable[[str], object], dtype: type = float) -> NDArray[Any]:
        """The value of each row's text. Each distinct text is looked up once."""
        return cast(
            NDArray[Any], np.array([value_of(text) for text in self.texts], dtype)[self.codes]
        )

    def take(self, rows: Ints | Bools) -> Cells:
        """These rows, without the texts that they do not use."""
        codes, used = self.codes[rows], np.full(len(self.distinct), False)
        used[codes] = True
        if used.all():
            return replace(self, codes=codes)
        return replace(self, distinct=self.distinct.filter(used), codes=np.cumsum(used)[codes] - 1)

    @property
    def missing_words(self) -> frozenset[str]:
        """In lower case."""
        return frozenset({""}) if self.is_literal else MISSING

    def is_missing(self) -> Bools:
        words = pa.array(sorted(self.missing_words), pa.large_string())
        return self._by_row(pc.is_in(pc.ascii_lower(self.distinct), words))

    def matches(self, pattern: str) -> Bools:
        """The rows whose whole text matches, in RE2's syntax."""
        return self._by_row(pc.match_substring_regex(self.distinct, f"^(?:{pattern})$"))

    def rewritten(self, rows: Bools, change: Callable[[str], str]) -> Cells:
        """With the texts of these rows changed, wherever they occur."""
        if not rows.any():
            return self
        chosen = np.full(len(self.distinct), False)
        chosen[self.codes[rows]] = True
        new = pa.array(map(change, self.distinct.filter(chosen).to_pylist()), pa.large_string())
        merged = _encoded([pc.replace_with_mask(self.distinct, chosen, new)])
        return replace(self, distinct=merged.distinct, codes=merged.codes[self.codes])

    def _by_row(self, verdicts: pa.BooleanArray) -> Bools:
        return np.asarray(verdicts, bool)[self.codes]


def gather_columns(rows: Iterable[Sequence[str]], places: Sequence[int]) -> list[Cells]:
    """The fields at these places. Only a few rows are ever held as Python's own strings."""
    parts: list[list[pa.LargeStringArray]] = [[] for _ in places]
    rows = iter(rows)
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        for own, place in zip(parts, places, strict=True):
            own.append(pa.array([row[place] for row in batch], pa.large_string()))
    return [_encoded(parts.pop(0)) for _ in places]


def _encoded(parts: list[pa.LargeStringArray]) -> Cells:
    whole = pa.chunked_array(parts, pa.large_string()).combine_chunks()
    encoded = pc.utf8_trim_whitespace(whole).dictionary_encode()
    return Cells(encoded.dictionary, np.asarray(encoded.indices, np.intp))

"""Comparing stored files with recomputed ones, number by number."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

from jmreport.engine.provenance.software import changes_since
from jmreport.errors import InputError, Problem
from jmreport.results import Results
from jmreport.results.changes import Change, changes_between, leaves
from jmreport.results.folder import RESULTS, RunFolder
from jmreport.results.overview import ESTIMATE_NUMBERS
from jmreport.results.provenance import Provenance

RELATIVE, ABSOLUTE = 1e-4, 1e-8
"""The tolerance under other software, or on another kind of processor."""
SAMPLED_FACTOR = 10
"""Long chains amplify a last digit, so the posterior and the predictions get more room."""
KEPT_A_FILE = 20
COVARIANCE, ESTIMATES = "tables/covariance.csv", "tables/estimates.csv"
_OLDER_COLUMNS = ["parameter", "estimate", "se"]
_SAMPLED = re.compile(r"(tables/|replicates/)?(posterior|predictions|accuracy)\b")
_WHOLE = re.compile(r"[-+]?[0-9]+")


@dataclass
class Comparison:
    software: tuple[Change, ...]
    """From the run's to the present. With none, everything must match byte for byte."""
    tolerance: float
    """Relative."""
    values: int = 0
    differing: dict[str, int] = field(default_factory=dict)
    """How many values differ, by file."""
    differences: list[Change] = field(default_factory=list)
    """The first few of each file, from the stored value to the recomputed one."""
    largest_accepted: float = 0.0
    """Of the relative differences within the tolerance, those under the absolute one aside."""
    report_software: tuple[Change, ...] = ()
    """The libraries and fonts that kept a report from being rebuilt. They change no number."""

    @staticmethod
    def against(provenance: Provenance, tolerance: float | None = None) -> Comparison:
        if tolerance is not None and not 0 <= tolerance < 1:
            cause, remedy = f"{tolerance} is out of range.", "Give at least 0, and less than 1."
            raise InputError([Problem("tolerance", cause, remedy)])
        changes = changes_since(provenance)
        return Comparison(changes, RELATIVE * bool(changes) if tolerance is None else tolerance)

    def differs(self, file: str, place: str, stored: object, recomputed: object) -> None:
        self.differing[file] = self.differing.get(file, 0) + 1
        if self.differing[file] <= KEPT_A_FILE:
            self.differences.append(Change(f"{file} {place}".strip(), stored, recomputed))

    def cells_agree(self, file: str, stored: str | None, recomputed: str | None) -> bool:
        self.values += 1
        if stored == recomputed:
            return True
        # Counts, ids and seeds have no last digits to forgive.
        if not stored or not recomputed or _WHOLE.fullmatch(recomputed):
            return False
        try:
            return self._close(file, float(stored), float(recomputed))
        except ValueError:
            return False

    def compare(self, name: str, stored: RunFolder, recomputed: RunFolder) -> None:
        # A run of 0.2.0 has no knots, covariances, robust SEs and so on, so none that could differ.
        older = bool(self.software) and name in (RESULTS, COVARIANCE, ESTIMATES)
        older = older and stored.load(RESULTS, Results).data.knots is None
        if older and name == COVARIANCE and not stored.has(name):
            return
        if not (stored.has(name) and recomputed.has(name)):
            self.differs(
                name, "", *("a file" if f.has(name) else None for f in (stored, recomputed))
            )
            return
        if name == RESULTS:
            self._results(stored.load(name, Results), recomputed.load(name, Results), older)
        elif name.endswith(".csv"):
            self._tables(name, stored.file(name), recomputed.file(name), older)
        exact = not self.tolerance or not (name == RESULTS or name.endswith(".csv"))
        if exact and not (older and name != COVARIANCE) and name not in self.differing:
            hashes = [folder.hashes([name])[name] for folder in (stored, recomputed)]
            if hashes[0] != hashes[1]:
                self.differs(name, "SHA-256", *hashes)

    def _results(self, stored: Results, recomputed: Results, older: bool) -> None:
        added = _added_since(stored) if older else None
        dumps = (each.model_dump(mode="json", exclude=added) for each in (stored, recomputed))
        before, after = (dict(leaves(dump)) for dump in dumps)
        self.values += len(after)
        for change in changes_between(before, after):
            match change.before, change.after:
                case float(old), float(new) if self._close(change.what, old, new):
                    continue
            self.differs(RESULTS, change.what, change.before, change.after)

    def _tables(self, name: str, stored: Path, recomputed: Path, older: bool) -> None:
        header: list[str] = []
        try:
            narrow = older and next(csv_rows(stored), None) == _OLDER_COLUMNS
            rows = (row[: len(_OLDER_COLUMNS)] if narrow else row for row in csv_rows(recomputed))
            pairs = zip_longest(csv_rows(stored), rows, fillvalue=list[str]())
            for line, (old, new) in enumerate(pairs, 1):
                header = header or new
                if old == new:
                    self.values += max(len(header), len(new))
                    continue
                for column, was, now in zip_longest(header, old, new):
                    if not self.cells_agree(name, was, now):
                        self.differs(name, f"row {line}, {column}", was, now)
        except csv.Error:
            self.differs(name, "", "no table", "a table")

    def _close(self, place: str, stored: float, recomputed: float) -> bool:
        gap = abs(stored - recomputed)
        if not self.tolerance or not math.isfinite(gap):
            return False
        if gap <= ABSOLUTE:
            return True
        relative = gap / max(abs(stored), abs(recomputed))
        if relative > self.tolerance * (SAMPLED_FACTOR if _SAMPLED.match(place) else 1):
            return False
        self.largest_accepted = max(self.largest_accepted, relative)
        return True


def _added_since(stored: Results) -> dict[str, Any]:
    """The fields that a results.json of 0.2.0 lacks, as `model_dump` excludes them."""
    added: dict[str, Any] = dict.fromkeys(
        Results.model_fields.keys() - stored.model_fields_set, True
    )
    numbers = {*ESTIMATE_NUMBERS} - {*_OLDER_COLUMNS, "lower", "upper"}
    return added | {
        "data": {"knots", "polynomials", "hidden_columns"},
        "checks": {"__all__": {"streams"}},
        "fit": {"estimates": {"__all__": numbers}},
    }


def csv_rows(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        yield from csv.reader(file)

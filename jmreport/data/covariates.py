"""A column's value for any subject at any time, including times that no file holds."""

from dataclasses import dataclass

import numpy as np

from jmreport.data.values import NUMBER, Kind, level_label
from jmreport.model.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Steps:
    """Values carried forward from each visit. A subject's first value also holds before it."""

    kind: Kind
    subjects: Ints
    starts: Floats
    """-inf for each subject's first step. Every subject has one, if only of NaN."""
    values: Floats
    grid: Floats
    keys: Ints
    """The subject and the start's rank in `grid` as one sorted number."""

    @staticmethod
    def of(kind: Kind, subjects: Ints, times: Floats, values: Floats, n_subjects: int) -> "Steps":
        absent = np.setdiff1d(np.arange(n_subjects), subjects)
        at = np.searchsorted(subjects, absent)
        subjects, times = np.insert(subjects, at, absent), np.insert(times, at, 0)
        values = np.insert(values, at, np.nan)
        first = np.diff(subjects, prepend=-1) > 0
        before = np.roll(values, 1)
        keep = first | ~((values == before) | (np.isnan(values) & np.isnan(before)))
        starts = np.where(first, -np.inf, times)[keep]
        grid, rank = np.unique(starts, return_inverse=True)
        keys = subjects[keep] * len(grid) + rank
        return Steps(kind, subjects[keep], starts, values[keep], grid, keys)

    @property
    def varies(self) -> bool:
        return len(self.grid) > 1

    def at(self, subjects: Ints, times: Floats) -> Floats:
        if not self.varies:
            return self.values[subjects]
        keys = subjects * len(self.grid) + np.searchsorted(self.grid, times, side="right") - 1
        return self.values[np.searchsorted(self.keys, keys, side="right") - 1]

    def held_after(self, time: float) -> "Steps":
        known, n = self.starts <= time, int(self.subjects[-1]) + 1
        return Steps.of(self.kind, self.subjects[known], self.starts[known], self.values[known], n)


@dataclass(frozen=True)
class Time:
    """A source's time column, which is the time itself and is never carried forward."""

    kind: Kind = NUMBER
    varies: bool = True

    def at(self, subjects: Ints, times: Floats) -> Floats:
        return times

    def held_after(self, time: float) -> "Time":
        return self


Covariate = Steps | Time


@dataclass(frozen=True, eq=False)
class Grouping:
    """A covariate's distinct values as groups. Those who lack a value form the last group."""

    covariate: Covariate
    values: Floats

    @property
    def labels(self) -> tuple[str, ...]:
        kind = self.covariate.kind
        return tuple("missing" if np.isnan(v) else level_label(v, kind) for v in self.values)

    def at(self, subjects: Ints, times: Floats) -> Ints:
        found = np.searchsorted(self.values, self.covariate.at(subjects, times), side="right")
        return np.maximum(found - 1, 0)

"""A column's value for any subject at any time, including times that no file holds."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from jmreport.data.readers.values import NUMBER, ValueKind, level_label
from jmreport.model.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Steps:
    """Values carried forward from each visit. A subject's first value also holds before it."""

    kind: ValueKind
    subjects: Ints
    starts: Floats
    """-inf for each subject's first step. Every subject has one, if only of NaN."""
    values: Floats
    bounds: Ints
    """Subject i has the steps from bounds[i] up to bounds[i + 1]."""

    @staticmethod
    def of(
        kind: ValueKind, subjects: Ints, times: Floats, values: Floats, n_subjects: int
    ) -> Steps:
        absent = np.flatnonzero(np.bincount(subjects, minlength=n_subjects) == 0)
        at = np.searchsorted(subjects, absent)
        subjects, times = np.insert(subjects, at, absent), np.insert(times, at, 0)
        values = np.insert(values, at, np.nan)
        first = np.diff(subjects, prepend=-1) > 0
        before = np.roll(values, 1)
        keep = first | ~((values == before) | (np.isnan(values) & np.isnan(before)))
        starts = np.where(first, -np.inf, times)[keep]
        bounds = np.append(np.flatnonzero(first[keep]), len(starts))
        return Steps(kind, subjects[keep], starts, values[keep], bounds)

    @property
    def n_subjects(self) -> int:
        return len(self.bounds) - 1

    @property
    def varies(self) -> bool:
        return len(self.values) > self.n_subjects

    def at(self, subjects: Ints, times: Floats) -> Floats:
        if not self.varies:
            return self.values[subjects]
        # Bisection within each subject's own steps, so the cost does not grow with the study.
        found, last = self.bounds[subjects], self.bounds[1:][subjects] - 1
        for bit in reversed(range(int((last - found).max(initial=0)).bit_length())):
            ahead = np.minimum(found + 2**bit, last)
            found = np.where(self.starts[ahead] <= times, ahead, found)
        return self.values[found]

    def held_after(self, time: float) -> Steps:
        known, n = self.starts <= time, self.n_subjects
        return Steps.of(self.kind, self.subjects[known], self.starts[known], self.values[known], n)


@dataclass(frozen=True)
class Time:
    """A source's time column, which is the time itself and is never carried forward."""

    kind: ValueKind = NUMBER
    varies: bool = True

    def at(self, subjects: Ints, times: Floats) -> Floats:
        return times


@dataclass(frozen=True, eq=False)
class WindowedSteps:
    """A check's column which, past follow-up, takes a value only at times when the data hold it.

    Elsewhere it takes the value of a real visit at that time, so a label fits a borrowed visit.
    """

    steps: Steps
    end: Floats
    visit_times: Floats
    """Sorted."""
    visit_values: Floats
    levels: Floats
    windows: Floats
    """(2, levels): the first and the last time at which each is seen."""
    varies: bool = True

    @staticmethod
    def of(steps: Steps, end: Floats, times: Floats, values: Floats) -> WindowedSteps:
        order = np.argsort(times, kind="stable")
        levels = np.unique(steps.values)
        codes = np.searchsorted(levels, values)
        windows = np.repeat([[np.inf], [-np.inf]], len(levels), axis=1)
        np.minimum.at(windows[0], codes, times)
        np.maximum.at(windows[1], codes, times)
        return WindowedSteps(steps, end, times[order], values[order], levels, windows)

    @property
    def kind(self) -> ValueKind:
        return self.steps.kind

    def at(self, subjects: Ints, times: Floats) -> Floats:
        values = self.steps.at(subjects, times)
        opens, closes = self.windows[:, np.searchsorted(self.levels, values)]
        unfit = np.flatnonzero((times > self.end[subjects]) & ((times < opens) | (times > closes)))
        first = np.searchsorted(self.visit_times, times[unfit])
        count = np.searchsorted(self.visit_times, times[unfit], side="right") - first
        unfit, first, count = unfit[count > 0], first[count > 0], count[count > 0]
        values[unfit] = self.visit_values[first + subjects[unfit] % count]
        return values


Column = Steps | Time
"""As the files give it."""
Covariate = Column | WindowedSteps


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
        return cast(Ints, np.maximum(found - 1, 0))

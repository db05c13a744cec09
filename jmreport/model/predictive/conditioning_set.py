"""What a measurement is predicted from, beside being event-free at its visit."""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Ints, ranges
from jmreport.model.dataset import Dataset, Measurements


@dataclass(frozen=True)
class ConditioningSet:
    """The history H of (21) in docs/algorithm.md, for each row of one endpoint.

    With no endpoint known, this gives the population distribution.
    """

    endpoint: int
    """The endpoint whose rows are predicted."""
    earlier: tuple[int, ...] = ()
    """The endpoints whose earlier visits are known."""
    current: tuple[int, ...] = ()
    """Those that are known at this visit too."""

    @property
    def known(self) -> tuple[int, ...]:
        return self.earlier + self.current

    def runs(self, data: Dataset) -> Ints:
        """(2, endpoints, predicted rows): the first row of each history, and its number of rows."""
        rows = data.measurements[self.endpoint]
        runs = np.zeros((2, len(data.measurements), len(rows)), np.intp)
        for k in self.known:
            other = data.measurements[k]
            starts = np.searchsorted(other.unit, rows.unit)
            stops = np.searchsorted(other.keys, rows.keys, "right" if k in self.current else "left")
            if k == self.endpoint and k not in self.current:
                stops = np.arange(len(rows))  # Rows at one time are taken one after another.
            runs[:, k] = starts, stops - starts
        return runs

    def histories(self, data: Dataset) -> Dataset:
        """One unit for each row, with a copy of the measurements that are known there."""
        seen = []
        for other, starts, counts in zip(data.measurements, *self.runs(data), strict=True):
            unit, index = ranges(starts, counts)
            seen.append(Measurements(unit, other.time[index], other.y[index]))
        return Dataset(data.subjects[data.measurements[self.endpoint].unit], tuple(seen), None)

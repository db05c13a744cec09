"""What a measurement is predicted from, beside being event-free at its visit."""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Ints, ranges
from jmreport.model.dataset import Dataset, Measurements


@dataclass(frozen=True)
class Given:
    endpoint: int
    """Each of its rows is predicted."""
    earlier: tuple[int, ...] = ()
    """The endpoints whose earlier visits are known."""
    current: tuple[int, ...] = ()
    """Those that are known at this visit too."""

    def runs(self, data: Dataset) -> dict[int, tuple[Ints, Ints]]:
        """For each known endpoint, the first row and the number of rows in each history."""
        rows, found = data.measurements[self.endpoint], {}
        for k in sorted(self.earlier + self.current):
            other = data.measurements[k]
            starts = np.searchsorted(other.unit, rows.unit)
            stops = np.searchsorted(other.keys, rows.keys, "right" if k in self.current else "left")
            found[k] = starts, stops - starts
        return found

    def histories(self, data: Dataset) -> Dataset:
        """One unit for each row, with a copy of the measurements that are known there."""
        seen = [Measurements.none() for _ in data.measurements]
        for k, (starts, counts) in self.runs(data).items():
            other, (unit, index) = data.measurements[k], ranges(starts, counts)
            seen[k] = Measurements(unit, other.time[index], other.y[index])
        return Dataset(data.subjects[data.measurements[self.endpoint].unit], tuple(seen), None)

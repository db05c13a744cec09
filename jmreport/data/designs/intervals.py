"""Whether events that are known only within intervals can tell a hazard's course in time."""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Occurrences

_POINTS = 32
_MOST_EVENTS = 5_000
_LEAST_KEPT = 1e-3
_COLLINEAR = 1e-7


@dataclass(frozen=True)
class IntervalPoints:
    """Times spread evenly over each event's interval, with the subject of each."""

    subjects: Ints
    times: Floats

    @staticmethod
    def of(events: Occurrences) -> IntervalPoints:
        count = len(events.unit)
        ranks = np.linspace(0, count - 1, min(count, _MOST_EVENTS)).astype(np.intp)
        some = np.argsort(events.time, kind="stable")[ranks]
        after, time = events.after[some, None], np.nextafter(events.time[some, None], 0)
        times = time - np.maximum(time - after, 0) * (np.arange(_POINTS) + 0.5) / _POINTS
        return IntervalPoints(np.repeat(events.unit[some], _POINTS), times.ravel())

    def hide(self, columns: Floats) -> bool:
        """Whether some sum of these (points, terms) columns of a log hazard is all but lost.

        An interval shows only the mean of a column over it. So the share of the information on a
        sum f that intervals keep is Σ mean(f)² / Σ mean(f²), and its least value is the least
        squared singular value of an orthonormal basis that is averaged within each interval.
        """
        sizes = np.linalg.norm(columns, axis=0)
        scaled = columns[:, sizes > 0] / sizes[sizes > 0]
        basis, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
        basis = basis[:, lengths > _COLLINEAR]
        means = basis.reshape(-1, _POINTS, basis.shape[1]).mean(axis=1)
        return bool(_POINTS * np.linalg.eigvalsh(means.T @ means)[0] < _LEAST_KEPT)

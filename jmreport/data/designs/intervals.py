"""Whether events that are known only within intervals can tell a hazard's course in time."""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import ROUNDING, Occurrences

_POINTS = 32
_MOST_EVENTS = 5_000
LEAST_KEPT = 1e-3
_COLLINEAR = 1e-7


@dataclass(frozen=True)
class IntervalPoints:
    """Times spread over each event's interval, with the subject of each."""

    subjects: Ints
    times: Floats
    shares: Floats
    """(events, points): how much of its interval each time stands for."""

    @staticmethod
    def of(events: Occurrences, knots: tuple[float, ...]) -> IntervalPoints:
        """Cut at the knots too, since the rounding of a step's share would pass for information."""
        count = len(events.unit)
        ranks = np.linspace(0, count - 1, min(count, _MOST_EVENTS)).astype(np.intp)
        some = np.argsort(events.time, kind="stable")[ranks]
        after, time = events.after[some, None], np.nextafter(events.time[some, None], 0)
        width = np.maximum(time - after, 0)
        cuts = np.clip((time - np.array(knots)) / np.where(width > 0, width, np.inf), 0, 1)
        edges = np.sort(np.hstack([np.tile(np.linspace(0, 1, _POINTS + 1), (len(some), 1)), cuts]))
        shares = np.diff(edges)
        times = time - width * np.minimum(edges[:, :-1] + shares / 2, 1 - ROUNDING)
        return IntervalPoints(np.repeat(events.unit[some], shares.shape[1]), times.ravel(), shares)

    def hide(self, columns: Floats, least_kept: float = LEAST_KEPT) -> bool:
        """Whether some sum of these (points, terms) columns of a log hazard is all but lost.

        An interval shows only the mean of a column over it. So the share of the information on a
        sum f that intervals keep is Σ mean(f)² / Σ mean(f²), and its least value is the least
        squared singular value of an orthonormal basis that is averaged within each interval.
        """
        roots = np.sqrt(self.shares).reshape(-1, 1)
        columns = columns * roots
        sizes = np.linalg.norm(columns, axis=0)
        scaled = columns[:, sizes > 0] / sizes[sizes > 0]
        basis, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
        basis = basis[:, lengths > _COLLINEAR]
        means = (basis * roots).reshape(*self.shares.shape, -1).sum(axis=1)
        return bool(np.linalg.eigvalsh(means.T @ means)[0] < least_kept)

"""Who is at risk at each event time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jmreport.inference.cox.data import CoxData
from jmreport.model.arrays import Bools, Floats, Ints, ranges


@dataclass(frozen=True)
class RiskSets:
    """One set for each event time of each stratum, in order of stratum and time.

    A subject belongs to the sets [first, stop), and has its event, if any, in the last of them.
    """

    times: Floats
    first: Ints
    stop: Ints
    event: Bools

    @staticmethod
    def of(data: CoxData) -> RiskSets:
        times = np.unique(data.time[data.event])
        stride = len(times) + 1
        stratum = np.unique(data.strata, return_inverse=True)[1]
        # Whole numbers that sort by stratum, and then by how many event times have passed.
        entered, left = stratum * stride + np.searchsorted(times, [data.entry, data.time], "right")
        keys = np.unique(left[data.event])
        first, stop = np.searchsorted(keys, [entered, left], "right")
        return RiskSets(times[keys % stride - 1], first, stop, data.event)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def survived(self) -> Ints:
        """The subject came through the sets [first, survived) without an event."""
        return self.stop - self.event

    @property
    def sizes(self) -> Ints:
        joined, gone = (
            np.bincount(end, minlength=len(self) + 1) for end in (self.first, self.stop)
        )
        return np.cumsum(joined - gone)[:-1]

    def members(self, sets: Ints) -> tuple[Ints, Ints]:
        """Each member of the given, sorted sets: the subject, and its set's position in `sets`."""
        first, stop = np.searchsorted(sets, [self.first, self.stop])
        return ranges(first, stop - first)


def blocks(sizes: Ints, limit: int) -> Iterator[slice]:
    """Consecutive runs of items, whose sizes sum to at most `limit` and one item more."""
    block = (np.cumsum(sizes) - sizes) // limit
    starts = np.flatnonzero(np.diff(block, prepend=-1))
    return map(slice, starts, [*starts[1:], len(sizes)], strict=False)

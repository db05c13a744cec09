"""The clock of a recurrent event on gap time, which starts again at each occurrence."""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats, Ints, ranges
from jmreport.model.dataset import CENSORED, FollowUp

# An event at a jump comes before that jump acts, however a gap's or a lag's subtraction rounds.
JUST_BEFORE = 1 - 1e-12


@dataclass(frozen=True)
class Gaps:
    """The time at risk, cut at each occurrence: one row for each gap, sorted by unit and time."""

    unit: Ints
    origin: Floats
    """When the gap's clock started: at the last occurrence, or else at time 0."""
    waits: FollowUp
    """Each gap on its own clock. One that ends in an occurrence has the event as its cause."""

    @staticmethod
    def of(at_risk: FollowUp, event: int) -> Gaps:
        seen, counts = at_risk.occurrences(event), at_risk.counts(event)
        unit, number = ranges(0 * counts, counts + 1)
        is_first, is_last = number == 0, number == counts[unit]
        origin, stop = np.empty((2, len(unit)))
        origin[is_first], origin[~is_first] = at_risk.latest(event, at_risk.entry), seen.time
        stop[is_last], stop[~is_last] = at_risk.time, seen.time
        start = np.maximum(origin, at_risk.entry[unit])
        cause = np.where(is_last, CENSORED, event)
        return Gaps(unit, origin, FollowUp(start - origin, stop - origin, cause))

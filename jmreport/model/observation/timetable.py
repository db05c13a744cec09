"""What can follow a visit, and how long it takes: the observed waits, by time and by kind."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import CENSORED, ROUNDING, FollowUp
from jmreport.model.hazards.kaplan_meier import at_risk
from jmreport.model.observation.visit_table import VisitTable

STEPS = ("usual", "soon", "late", "leaving", "stopping")
"""The next visit comes after a usual, short or long wait. Or there is none, and follow-up ends
before one was overdue (leaving) or goes on without visits (stopping)."""
USUAL, SOON, LATE, LEAVING, STOPPING = range(len(STEPS))
# Of the usual wait.
SHORT_WAIT, LONG_WAIT, GAP = 0.6, 1.5, 0.25
VISITS_A_STRATUM, MOST_STRATA = 40, 30
TOKEN_WEIGHT = 1e-3


@dataclass(frozen=True)
class Timetable:
    clocks: Floats
    """The distinct times of the visits. A simulated visit moves to the nearest."""
    cuts: Floats
    """Between the strata of time. Stratum 0 is that of the opening rows."""
    usual_waits: Floats
    """By stratum."""
    waits: NDArray[np.complex128]
    """Sorted keys of stratum × len(STEPS) + step, and the wait."""
    weights: Floats
    """Their running total, from zero."""

    @staticmethod
    def of(table: VisitTable, follow_up: FollowUp | None) -> Timetable:
        real = table.number > 0
        returning = real & ~table.is_last
        usual = float(np.median(table.wait[returning])) if returning.any() else np.inf
        clocks, counts = np.unique(table.clock[real], return_counts=True)
        cuts = _cuts(clocks, counts, GAP * usual)
        strata, n_strata = real * (1 + np.searchsorted(cuts, table.clock)), len(cuts) + 2
        known = real & ~table.cut_short
        usual_waits = np.array(
            [_usual(table.wait[known & (strata == s)], usual) for s in range(n_strata)]
        )
        steps = _steps(table.wait / usual_waits[strata], table.is_last)
        keys = (strata * len(STEPS) + steps + 1j * table.wait)[known]
        weights, longest = np.ones(len(keys)), 0.0
        if follow_up is not None:
            # An event is more likely to cut a long wait short, so those that were seen count more.
            cutting = _cutting_waits(table, follow_up)
            weights = _inverse_survival(cutting, table.time[known], table.wait[known])
            longest = follow_up.time.max() - min(table.time[real].min(initial=0), 0)
        # All who stopped coming may have had an event, and then they were followed to the end.
        tokens = np.arange(n_strata) * len(STEPS) + STOPPING + 1j * longest
        keys = np.append(keys, tokens)
        order = np.argsort(keys, kind="stable")
        weights = np.append(weights, np.full(n_strata, TOKEN_WEIGHT))[order]
        running = np.cumulative_sum(weights, include_initial=True)
        return Timetable(clocks, cuts, usual_waits, keys[order], running)

    def strata(self, clocks: Floats) -> Ints:
        return 1 + np.searchsorted(self.cuts, clocks)

    def steps(self, table: VisitTable) -> Ints:
        """What followed each visit, if no event cut it short."""
        return _steps(table.wait / self.usual_waits[self.strata(table.clock)], table.is_last)

    def likelihoods(self, table: VisitTable) -> Floats:
        """(rows, steps). Before an event, the chance that each step's wait is at least as long."""
        seen, cut = np.eye(len(STEPS))[self.steps(table)], table.cut_short & (table.number > 0)
        kinds = self.strata(table.clock[cut])[:, None] * len(STEPS) + np.arange(len(STEPS))
        (first, stop), waited = self._spans(kinds), kinds + 1j * table.wait[cut, None]
        longer = stop - self.weights[np.searchsorted(self.waits, waited)]
        seen[cut] = longer / np.where(stop > first, stop - first, 1)
        seen[~seen.any(axis=1), STOPPING] = 1
        return seen

    def draw_waits(self, clocks: Floats, steps: Ints, rng: np.random.Generator) -> Floats:
        first, stop = self._spans(self.strata(clocks) * len(STEPS) + steps)
        place = np.searchsorted(self.weights, rng.uniform(first, stop), "right") - 1
        return np.asarray(self.waits.imag.take(place, mode="clip"))

    def next_visits(self, clocks: Floats, waits: Floats) -> Floats:
        """The nearest observed times that are later than `clocks`; inf where there is none."""
        nearest = np.searchsorted((self.clocks[1:] + self.clocks[:-1]) / 2, clocks + waits)
        later = np.searchsorted(self.clocks, clocks + 1e-9 * waits, "right")
        return np.asarray(np.append(self.clocks, np.inf)[np.maximum(nearest, later)])

    def _spans(self, kinds: Ints) -> tuple[Floats, Floats]:
        first, stop = (np.searchsorted(self.waits.real, kinds, side) for side in ("left", "right"))
        return self.weights[first], self.weights[stop]


def _steps(relative_waits: Floats, is_last: Bools) -> Ints:
    long = relative_waits > LONG_WAIT
    returning = np.select([long, relative_waits < SHORT_WAIT], [LATE, SOON], USUAL)
    return np.where(is_last, LEAVING + long, returning)


def _usual(waits: Floats, otherwise: float) -> float:
    """The lower quartile of the time spent waiting. A median of the waits themselves would be a
    retest's where those are many, as after the last scheduled visit."""
    if not waits.any():
        return otherwise
    return float(np.quantile(waits, 0.25, weights=waits, method="inverted_cdf"))


def _cuts(clocks: Floats, counts: Ints, gap: float) -> Floats:
    """Strata of like size. A time that many visits share, or that lies apart, gets its own."""
    size = max(VISITS_A_STRATUM, counts.sum() / MOST_STRATA)
    apart = np.diff((np.cumsum(counts) - counts / 2) // size) > 0
    widest = np.argsort(-np.diff(clocks), kind="stable")[:MOST_STRATA]
    apart[widest] |= np.diff(clocks)[widest] > gap
    return np.asarray((clocks[1:] + clocks[:-1])[apart] / 2)


def _cutting_waits(table: VisitTable, follow_up: FollowUp) -> FollowUp:
    """Without the events that were found at a scheduled visit, which cut no wait short."""
    at_a_visit = table.wait[table.is_last] <= ROUNDING * follow_up.time
    cause = np.where(at_a_visit & follow_up.in_interval, CENSORED, follow_up.cause)
    return FollowUp(follow_up.entry, follow_up.time, cause)


def _inverse_survival(follow_up: FollowUp, times: Floats, waits: Floats) -> Floats:
    """One over the Nelson-Aalen chance of no event in each wait."""
    events = np.sort(follow_up.time[~follow_up.censored])
    hazard = np.cumulative_sum(1 / at_risk(follow_up, events), include_initial=True)
    before, after = (hazard[np.searchsorted(events, t, "right")] for t in (times, times + waits))
    return np.asarray(np.exp(after - before))

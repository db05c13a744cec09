"""Looks of which the data show only the two around each event, rebuilt from those intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import ROUNDING, FollowUp, Measurements
from jmreport.model.design import Cause

FEWEST_LENDERS, FEWEST_A_GROUP, MOST_LEVELS = 5, 3, 10
LEAST_T = 2.0
# Of the mean wait, and in mean waits. They bound the steps of a chain, however short the intervals.
SHORTEST_WAIT, LONGEST_CHAIN = 0.01, 200
# Of a wait: a look this near an observed one is that one, so tied times stay tied.
SAME_LOOK = 0.1
ON_A_CALENDAR = 0.8


@dataclass(frozen=True)
class LookSchedule:
    """A chain goes from look to look, each time by the wait of an observed interval that starts
    near there, in the subject's own group. The subject's own interval stands as it was seen."""

    observed: FollowUp
    groups: Ints

    def around(
        self, sources: Ints, times: Floats, visits: Measurements, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """For copies of these observed units, the last look before each time and the next. A look
        moves to one of the copy's `visits` if that is near."""
        own = self.observed.take(sources)
        earlier = own.in_interval & (times <= own.last_free)
        later = own.in_interval & (times > own.time)
        within = own.in_interval & ~earlier & ~later
        before = np.select([within, later], [own.last_free, own.time], own.entry)
        following = np.where(within, own.time, before)
        known = np.where(earlier, own.last_free, np.inf)
        for group in np.unique(self.groups[sources]):
            lenders = Lenders.of(self.observed.take(np.flatnonzero(self.groups == group)))
            units = np.flatnonzero(~within & (self.groups[sources] == group))
            reach = (LONGEST_CHAIN + rng.random(len(units))) * lenders.waits.mean()
            following[units] = np.maximum(following[units], times[units] - reach)
            while len(units := units[following[units] < times[units]]):
                before[units] = now = following[units]
                looks = lenders.next_looks(now, rng)
                margin = (looks - now) / 2
                looks = _moved(looks, *nearest(visits, units, looks), margin)
                following[units] = np.where(looks + margin > known[units], known[units], looks)
        return before, following


@dataclass(frozen=True)
class Lenders:
    """One group's intervals, sorted by their starts."""

    starts: Floats
    ends: Floats
    waits: Floats
    weights: Floats
    """Their running total, from zero."""
    calendar: Floats
    """Each time at which anyone is known to have been looked at, between −inf and inf."""

    @staticmethod
    def of(follow_up: FollowUp) -> Lenders:
        starts, ends = (t[follow_up.in_interval] for t in (follow_up.last_free, follow_up.time))
        calendar = np.union1d(np.append(starts, ends), follow_up.time[follow_up.censored])
        kept = np.flatnonzero(_scheduled(starts, ends))
        kept = kept[np.argsort(starts[kept], kind="stable")]
        starts, ends = starts[kept], ends[kept]
        waits = np.maximum(ends - starts, SHORTEST_WAIT * np.mean(ends - starts))
        exposure = np.sum((follow_up.last_free + follow_up.time) / 2 - follow_up.entry)
        # A long wait is likelier to hold an event, so it counts for less.
        chances = -np.expm1(-waits * np.sum(~follow_up.censored) / exposure)
        weights = np.cumulative_sum(chances.min() / chances, include_initial=True)
        return Lenders(starts, ends, waits, weights, np.r_[-np.inf, calendar, np.inf])

    def next_looks(self, now: Floats, rng: np.random.Generator) -> Floats:
        starts = self.starts
        count = min(max(FEWEST_LENDERS, int(len(starts) ** 0.5)), len(starts))
        # The nearest `count` are a run, and whatever ties with its ends joins it.
        first = np.searchsorted((starts[:-count] + starts[count:]) / 2, now)
        stop = np.searchsorted(starts, starts[first + count - 1], "right")
        first = np.searchsorted(starts, starts[first])
        drawn = rng.uniform(self.weights[first], self.weights[stop])
        lender = np.minimum(np.searchsorted(self.weights, drawn, "right"), stop) - 1
        waits, ends = self.waits[lender], self.ends[lender]
        # Waits alone would add up their jitter, and drift off a calendar that all subjects share.
        looks = np.where(np.abs(ends - waits - now) < waits / 2, ends, now + waits)
        place = np.searchsorted(self.calendar, looks)
        return _moved(looks, self.calendar[place - 1], self.calendar[place], SAME_LOOK * waits)


def _scheduled(starts: Floats, ends: Floats) -> Bools:
    """Where subjects share their looks, an end that nobody shares was that of one's follow-up."""
    times, counts = np.unique(np.append(starts, ends), return_counts=True)
    later = starts[starts > starts.min()]
    shared_starts, shared_ends = (counts[np.searchsorted(times, t)] > 1 for t in (later, ends))
    on_calendar = shared_starts.sum() >= ON_A_CALENDAR * len(later) and shared_ends.mean() > 0.5
    return np.asarray(shared_ends | (not on_calendar))


def _moved(times: Floats, before: Floats, following: Floats, margin: Floats) -> Floats:
    nearer = np.where(times - before < following - times, before, following)
    return np.where(np.abs(nearer - times) < margin, nearer, times)


def nearest(visits: Measurements, units: Ints, times: Floats) -> tuple[Floats, Floats]:
    """Each unit's last visit before its time, and its next; −inf and inf where there is none."""
    place = np.searchsorted(visits.keys, units + 1j * times)
    owners, seen = np.append(visits.unit, -1), np.append(visits.time, 0.0)
    return (
        np.where(owners[place - 1] == units, seen[place - 1], -np.inf),
        np.where(owners[place] == units, seen[place], np.inf),
    )


def alike_in_looks(causes: Sequence[Cause], subjects: Ints, follow_up: FollowUp) -> Ints:
    """Each unit's group. A group is split by the level of a hazard's factor or stratum in which
    its intervals' lengths differ most, for as long as there is one in which they clearly do."""
    columns = [cause.strata[subjects] for cause in causes if cause.strata is not None]
    at_entry = follow_up.entry + ROUNDING * (follow_up.time - follow_up.entry)
    for cause in causes:
        columns += list(cause.columns_at(subjects, at_entry).covariates.T[cause.contrasts])
    levels = [(x, np.unique(x)) for x in columns]
    sides = [x == value for x, values in levels if len(values) <= MOST_LEVELS for value in values]
    within, groups = follow_up.in_interval, np.zeros(len(subjects), np.intp)
    logs = np.log(np.where(within, follow_up.time - follow_up.last_free, 1))
    waiting = [0] if sides else []
    while waiting:
        members = groups == (group := waiting.pop())
        lengths = logs[members & within]
        sizes = [_difference(lengths, side[members & within]) for side in sides]
        if max(sizes) > LEAST_T:
            waiting += [group, new := int(groups.max()) + 1]
            groups[members & sides[int(np.argmax(sizes))]] = new
    return groups


def _difference(values: Floats, side: Bools) -> float:
    """The size of Student's t between the two sides."""
    counts = side.sum(), (~side).sum()
    if min(counts) < FEWEST_A_GROUP:
        return 0.0
    means = values[side].mean(), values[~side].mean()
    variance = np.sum((values - np.where(side, *means)) ** 2) / (len(values) - 2) + 1e-12
    return float(abs(means[0] - means[1]) / np.sqrt(variance * (1 / counts[0] + 1 / counts[1])))

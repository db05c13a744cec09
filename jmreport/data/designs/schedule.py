"""Whether an event's times are those of scheduled visits, at which it was only found.

A time is *on the schedule* if a good share of the event-free subjects have a visit close to it.
That is asked on the study's clock, and again of the wait since the subject's last visit, since a
schedule can drift or start at each subject's own entry. A visit that the event brings about comes
at any time on both clocks.
"""

import re
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from jmreport.data.formulas.subject_times import distinct_moments
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import ROUNDING, FollowUp

ON_SCHEDULE = 0.9
"""The share of an event's times that must be exceeded."""
# How close a visit must be, as shares of the wait between visits. Each is tried.
_WINDOWS = (0.0, 0.05, 0.1, 0.2)
_ATTENDING, _FEWEST_ATTENDING = 0.25, 3
_BY_CHANCE = 1e-3
# Rounded times fall on a schedule far more often than its windows' widths would say.
_LEAST_CHANCE = 0.5
_SHIFTS = (np.arange(20) + 0.5) / 20 - 0.5
# In usual waits. On the age scale, the wait for a first visit can be a lifetime.
_LONGEST_WAIT = 4
_NEAR_DAILY = 2.001
_DAYS_IN = {"hour": 1 / 24, "day|ady": 1.0, "week": 7.0, "month": 30.4375, "year": 365.25}


def days_in_unit(name: str) -> float:
    """Of a unit of time, or of a column that is named after one. Infinite if it names none."""
    named = (days for unit, days in _DAYS_IN.items() if re.search(unit, name, re.IGNORECASE))
    return next(named, np.inf)


def found_at_visits(
    follow_up: FollowUp, ended: Bools, subjects: Ints, times: Floats, days_a_unit: float
) -> int:
    """How many times of the events that `ended` marks are on the schedule of these visits. It is 0
    unless they are over ON_SCHEDULE of all, and more than chance explains."""
    free = (times > follow_up.entry[subjects]) & (times <= follow_up.time[subjects])
    free &= ~follow_up.has_event_at(subjects, times)
    if not free.any() or not ended.any():
        return 0
    subjects, times = distinct_moments([(subjects[free], times[free])])
    is_first = np.diff(subjects, prepend=-1) > 0
    before = np.where(is_first, follow_up.entry[subjects], np.roll(times, 1))
    # Daily visits leave nothing of a date unknown.
    if np.median(times - before) * days_a_unit <= _NEAR_DAILY:
        return 0
    last = follow_up.entry.copy()
    np.maximum.at(last, subjects, times)
    return max(
        _Waits.of(before, times).holding(follow_up.time[ended]),
        _Waits.of(0 * times, times - before).holding((follow_up.time - last)[ended]),
    )


@dataclass(frozen=True)
class _Waits:
    """The stretches (start, end] that lead up to a visit. Starts and ends are each sorted."""

    starts: Floats
    ends: Floats
    begun: Floats
    ended: Floats
    """The total length of the first 0, 1, 2, ... stretches to start, and to end."""
    usual: float
    """Their median length."""

    @staticmethod
    def of(starts: Floats, ends: Floats) -> _Waits:
        begun, ended = (
            np.cumulative_sum((ends - starts)[np.argsort(by)], include_initial=True)
            for by in (starts, ends)
        )
        return _Waits(np.sort(starts), np.sort(ends), begun, ended, float(np.median(ends - starts)))

    def holding(self, times: Floats) -> int:
        """How many of these times are on the schedule, or 0 where that tells nothing."""
        waits = np.minimum(self._length_at(times), np.minimum(times, _LONGEST_WAIT * self.usual))
        for share in _WINDOWS:
            window = share * waits + ROUNDING * times
            count = int(self._is_scheduled(times, window).sum())
            if count > ON_SCHEDULE * len(times):
                moved = times + _SHIFTS[:, None] * waits
                possible = moved <= self.ends[-1] + window
                chance = max(self._is_scheduled(moved, window)[possible].mean(), _LEAST_CHANCE)
                if bdtrc(count - 1, len(times), chance) < _BY_CHANCE:
                    return count
        return 0

    def _length_at(self, times: Floats) -> Floats:
        """The mean length of the stretches that hold each time, or else of the last to end."""
        times = np.minimum(times * (1 - ROUNDING), self.ends[-1])
        begun, ended = np.searchsorted(self.starts, times), np.searchsorted(self.ends, times)
        return np.asarray((self.begun[begun] - self.ended[ended]) / np.maximum(begun - ended, 1))

    def _is_scheduled(self, times: Floats, window: Floats) -> Bools:
        opens = np.maximum(times - window, 0)
        gone = np.searchsorted(self.ends, opens)
        waiting = np.searchsorted(self.starts, opens, "right") - gone
        attending = np.searchsorted(self.ends, times + window, "right") - gone
        return np.asarray(attending >= np.maximum(_ATTENDING * waiting, _FEWEST_ATTENDING))

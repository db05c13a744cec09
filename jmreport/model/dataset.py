"""One data set, observed or simulated, as arrays.

A *unit* is one integral over the random effects. In the observed data the units are the subjects.
Stacked simulations and conditioning sets (a subject up to one visit, say) have several units for
one subject, who lends them all its covariates.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Bools, Floats, Ints, rows_of

CENSORED = -1
ROUNDING = 1e-6


@dataclass(frozen=True)
class Measurements:
    """One endpoint's values, sorted by unit and time. Ordinal levels are coded 0, 1, 2, ..."""

    unit: Ints
    time: Floats
    y: Floats

    @staticmethod
    def none() -> Measurements:
        return Measurements(np.empty(0, np.intp), np.empty(0), np.empty(0))

    def __len__(self) -> int:
        return len(self.unit)

    @property
    def keys(self) -> NDArray[np.complex128]:
        """Sortable (unit, time) pairs: NumPy orders complex numbers by real part first."""
        return np.asarray(self.unit + 1j * self.time)

    @property
    def units(self) -> Ints:
        """Those that have a row."""
        return np.flatnonzero(np.bincount(self.unit))

    def same_visits(self, other: Measurements) -> tuple[Ints, Ints]:
        """The rows of each that have a row of the other at the same unit and time."""
        mine, theirs = self.keys, other.keys
        first, stop = (np.searchsorted(theirs, mine, side) for side in ("left", "right"))
        return np.flatnonzero(stop > first), first[stop > first]

    def where(self, keep: Bools) -> Measurements:
        return Measurements(self.unit[keep], self.time[keep], self.y[keep])

    def then(self, *later: Measurements) -> Measurements:
        """With each unit's later rows after these. In each part they must be in order of time."""
        parts = (self, *later)
        unit = np.concatenate([part.unit for part in parts])
        order = np.argsort(unit, kind="stable")
        time, y = np.concatenate([p.time for p in parts]), np.concatenate([p.y for p in parts])
        return Measurements(unit[order], time[order], y[order])

    def rows_of(self, units: Ints) -> tuple[Ints, Ints]:
        """Each row of the given units: its unit's position in `units`, and its own index."""
        return rows_of(self.unit, units)

    def take(self, units: Ints) -> Measurements:
        unit, rows = self.rows_of(units)
        return Measurements(unit, self.time[rows], self.y[rows])


@dataclass(frozen=True)
class Occurrences:
    """Of one event, sorted by unit and time. Each happened in (after, time], or at `time` itself
    where the two are equal."""

    unit: Ints
    after: Floats
    time: Floats

    @staticmethod
    def at(unit: Ints, time: Floats) -> Occurrences:
        """At exact times, given in any order."""
        order = np.lexsort((time, unit))
        return Occurrences(unit[order], time[order], time[order])

    def where(self, keep: Bools) -> Occurrences:
        return Occurrences(self.unit[keep], self.after[keep], self.time[keep])

    def take(self, units: Ints) -> Occurrences:
        unit, rows = rows_of(self.unit, units)
        return Occurrences(unit, self.after[rows], self.time[rows])

    @property
    def exact_times(self) -> Floats:
        """For a method that has no meaning for an event known only within an interval."""
        if (self.after != self.time).any():
            raise ValueError("this method needs exact event times")
        return self.time


@dataclass(frozen=True)
class FollowUp:
    """Each unit's event history. It is at risk on (entry, time], and `cause` says what ended that:
    the index of a terminal event, or CENSORED. Ask `occurrences` for what happened of any one
    event. The recurrent events are numbered after the terminal ones."""

    entry: Floats
    time: Floats
    cause: Ints
    after: Floats | None = None
    """The event that ended follow-up happened in (after, time]. It equals `time` for an exact event
    and for censoring, and is None where that is so of every unit."""
    recurrences: Mapping[int, Occurrences] = field(default_factory=dict)
    """By recurrent event. Those up to `entry` only set the clock of gap time. An event that is
    absent was not watched for, which says nothing of how often it happened."""

    @staticmethod
    def event_free(until: Floats, entry: Floats | None = None) -> FollowUp:
        entry = np.zeros(len(until)) if entry is None else entry
        return FollowUp(entry, until, np.full(len(until), CENSORED))

    @property
    def censored(self) -> Bools:
        return np.asarray(self.cause == CENSORED)

    def has_event_at(self, units: Ints, times: Floats) -> Bools:
        """Whether these units' follow-up ended in an event at these times, up to rounding."""
        return np.asarray(~self.censored[units] & (times >= self.time[units] * (1 - ROUNDING)))

    @property
    def last_free(self) -> Floats:
        """The last time at which each unit is known to have had no terminal event."""
        return self.time if self.after is None else self.after

    @property
    def in_interval(self) -> Bools:
        """Whether each unit's terminal event is known only within an interval."""
        return np.asarray(self.last_free < self.time)

    @property
    def before_intervals(self) -> FollowUp:
        """With a unit whose event lies in an interval censored at that interval's start."""
        return self if self.after is None else self.until(self.after)

    def until(self, times: Floats | float) -> FollowUp:
        """As it was known at these times, when an event not yet found counts as no event."""
        time, ended = np.minimum(self.time, times), self.time <= times
        return FollowUp(
            self.entry,
            time,
            np.where(ended, self.cause, CENSORED),
            None if self.after is None else np.where(ended, self.after, time),
            {k: own.where(own.time <= time[own.unit]) for k, own in self.recurrences.items()},
        )

    def since(self, start: float) -> FollowUp:
        """Of the units that are followed past `start`, from then on."""
        later = replace(self, entry=np.maximum(self.entry, start))
        return later.take(np.flatnonzero(later.time > start))

    def occurrences(self, event: int) -> Occurrences:
        """Those within the time at risk."""
        if (own := self.recurrences.get(event)) is not None:
            return own.where((own.time > self.entry[own.unit]) & (own.time <= self.time[own.unit]))
        unit = np.flatnonzero(self.cause == event)
        return Occurrences(unit, self.last_free[unit], self.time[unit])

    def latest(self, event: int, times: Floats) -> Floats:
        """Each unit's last occurrence of a recurrent event up to its time, or else 0."""
        latest = np.zeros(len(times))
        if (own := self.recurrences.get(event)) is not None:
            np.maximum.at(latest, own.unit, own.time * (own.time <= times[own.unit]))
        return latest

    def counts(self, event: int) -> Ints:
        """How often each unit had this event."""
        return np.bincount(self.occurrences(event).unit, minlength=len(self.time))

    def take(self, units: Ints) -> FollowUp:
        return FollowUp(
            self.entry[units],
            self.time[units],
            self.cause[units],
            None if self.after is None else self.after[units],
            {event: own.take(units) for event, own in self.recurrences.items()},
        )


@dataclass(frozen=True)
class Dataset:
    """Each unit's measurements of every endpoint, and its event history if the study has one."""

    subjects: Ints
    """The subject behind each unit."""
    measurements: tuple[Measurements, ...]
    follow_up: FollowUp | None

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def visit_counts(self) -> Ints:
        """(endpoints, units)"""
        counts = [np.bincount(rows.unit, minlength=len(self)) for rows in self.measurements]
        return np.array(counts, np.intp).reshape(len(counts), len(self))

    def take(self, units: Ints) -> Dataset:
        """The given units, in that order; a unit may repeat."""
        return Dataset(
            self.subjects[units],
            tuple(endpoint.take(units) for endpoint in self.measurements),
            None if self.follow_up is None else self.follow_up.take(units),
        )

    def stacked(self, copies: int) -> Dataset:
        """Copy c of unit i is unit c * len(self) + i."""
        units, firsts = np.tile(np.arange(len(self)), copies), len(self) * np.arange(copies)
        measurements = tuple(
            Measurements(
                np.add.outer(firsts, m.unit).ravel(), np.tile(m.time, copies), np.tile(m.y, copies)
            )
            for m in self.measurements
        )
        return Dataset(
            self.subjects[units], measurements, self.follow_up and self.follow_up.take(units)
        )

    def then(self, later: Iterable[Measurements]) -> Dataset:
        """With later rows of each endpoint."""
        pairs = zip(self.measurements, later, strict=True)
        return replace(self, measurements=tuple(a.then(b) if len(b) else a for a, b in pairs))

    def with_values(self, values: Iterable[Floats]) -> Dataset:
        pairs = zip(self.measurements, values, strict=True)
        return replace(self, measurements=tuple(replace(rows, y=y) for rows, y in pairs))

    def without_measurements(self) -> Dataset:
        nothing = tuple(Measurements.none() for _ in self.measurements)
        return Dataset(self.subjects, nothing, self.follow_up)

"""One simulation under a fitted process, as it goes from visit to visit."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp, Measurements
from jmreport.model.observation.choices import ChoiceModel
from jmreport.model.observation.decisions import Decisions
from jmreport.model.observation.timetable import LATE, LEAVING, SOON, STOPPING, USUAL
from jmreport.model.simulation.courses import Courses


class Walk:
    """Holds what is known of each unit, and the rows so far."""

    def __init__(
        self,
        decisions: Decisions,
        models: Sequence[ChoiceModel],
        courses: Courses,
        rng: np.random.Generator,
    ) -> None:
        self.decisions, self.models = decisions, models
        self.courses = courses
        self.rng = rng
        self.subjects = courses.origin.subjects[courses.sources]
        self.known = self.decisions.past.nothing(len(self.subjects))
        self.error_states = courses.first_states(rng)
        self.last_steps = np.full(len(self.subjects), USUAL)
        self.rows: list[list[Measurements]] = [[] for _ in courses.endpoints]
        self.states_by_visit: list[tuple[Ints, Floats, list[Floats]]] = []

    def measure(self, units: Ints, times: Floats, strata: Ints | None) -> None:
        """A visit of these units or, without `strata`, the endpoints that are measured once."""
        decisions, before = self.decisions, self.known[units]
        due = np.array([e.repeated == (strata is not None) for e in decisions.endpoints])
        possible = decisions.past.measurable[self.subjects[units]] & due
        drawn, values = self._drawn(units, times, possible)
        after, present = decisions.past.updated(before, values), np.zeros_like(possible)
        absent = decisions.past.missed(before)
        for j in decisions.order:
            known = decisions.known_at(j, before, np.where(present[:, :, None], after, absent))
            chances = self._chances(j, units, 0 * units if strata is None else strata, known)
            skipped = self._choose(chances) > 0
            present[:, j] = possible[:, j] & (~skipped | decisions.is_forced(j, present))
            kept = present[np.searchsorted(units, drawn[j].unit), j]
            self.rows[j].append(drawn[j].where(kept))
        self.known[units] = np.where(present[:, :, None], after, absent)
        self.states_by_visit.append((units, times, [each[units] for each in self.error_states]))

    def go_back(self, data: Dataset) -> None:
        """Put the errors' states as they were at the end of each unit's follow-up in `data`."""
        assert data.follow_up is not None
        for units, times, states in self.states_by_visit:
            seen = times <= data.follow_up.time[units]
            for now, then in zip(self.error_states, states, strict=True):
                now[units[seen]] = then[seen]

    def step(self, units: Ints, strata: Ints, going_on: Bools | None) -> Ints:
        """Where `going_on` says who has a further scheduled visit, that overrules the choice."""
        chances = self._chances(-1, units, strata, self.known[units])
        if going_on is not None:
            scheduled = chances[:, [USUAL, LATE]]
            total, rest = scheduled.sum(axis=1), 1 - chances[:, SOON]
            going_on = going_on & (total > 0)
            chances[:, [USUAL, LATE]] = (
                scheduled * (going_on * rest / np.maximum(total, 1e-300))[:, None]
            )
            chances[:, LEAVING], chances[:, STOPPING] = 0, rest * ~going_on
        self.last_steps[units] = self._choose(chances)
        return cast(Ints, self.last_steps[units])

    def measured(self, schedule: Sequence[Measurements]) -> tuple[Measurements, ...]:
        """Values for rows that come after all those drawn so far."""
        visits = Dataset(self.subjects, tuple(schedule), None)
        return self.courses.measured(visits, self.rng, self.error_states).measurements

    def data(self, follow_up: FollowUp | None) -> Dataset:
        rows = tuple(Measurements.none().then(*parts) for parts in self.rows)
        return Dataset(self.subjects, rows, follow_up)

    def _drawn(
        self, units: Ints, times: Floats, possible: Bools
    ) -> tuple[tuple[Measurements, ...], Floats]:
        """Every endpoint that could be measured, and its last value as (units, endpoints)."""
        places = [
            np.repeat(np.arange(len(units)), self.rng.choice(repeats, len(units)) * possible[:, j])
            for j, repeats in enumerate(self.decisions.repeats)
        ]
        schedule = tuple(Measurements(units[place], times[place], times[place]) for place in places)
        drawn = self.measured(schedule)
        values = np.full(possible.shape, np.nan)
        for j, place in enumerate(places):
            values[place, j] = drawn[j].y
        return drawn, values

    def _chances(self, decision: int, units: Ints, strata: Ints, known: Floats) -> Floats:
        features = self.decisions.past.features(self.subjects[units], self.last_steps[units], known)
        return self.models[decision].chances(strata, features)

    def _choose(self, chances: Floats) -> Ints:
        running = np.cumsum(chances, axis=1)
        return np.asarray(
            np.sum(running < self.rng.random((len(running), 1)) * running[:, -1:], axis=1)
        )

"""An observation process fitted to the data, in which decisions may rest on earlier values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import CENSORED, Dataset, FollowUp, Measurements
from jmreport.model.design import Cause, Endpoint
from jmreport.model.hazards.kaplan_meier import draw_censoring
from jmreport.model.observation.decisions import Decisions
from jmreport.model.observation.event_visits import event_visits
from jmreport.model.observation.own_visits import OwnVisits
from jmreport.model.observation.selection import SelectedModels, select
from jmreport.model.observation.timetable import LEAVING, USUAL
from jmreport.model.simulation.courses import Courses


@dataclass(frozen=True)
class FittedProcess(SelectedModels):
    """Where the data show no dependence, each subject keeps its own visits."""

    decisions: Decisions
    own_visits: OwnVisits

    @staticmethod
    def of(
        endpoints: Sequence[Endpoint], causes: Sequence[Cause], data: Dataset, own_visits: OwnVisits
    ) -> "FittedProcess":
        decisions = Decisions.of(endpoints, causes, data)
        found = select(decisions.made_in(data), decisions.past)
        return FittedProcess(**vars(found), decisions=decisions, own_visits=own_visits)

    def observe(self, courses: Courses, rng: np.random.Generator) -> Dataset:
        if not self.dependences:
            return self.own_visits.observe(courses, rng)
        walk, origin = _Walk(self, courses, rng), courses.origin
        units, (time, until) = np.arange(len(walk.subjects)), self._first_visits(courses, rng)
        walk.measure(units, np.zeros(len(units)), None)
        fate, start = None, np.zeros(len(units))
        if origin.follow_up is not None:
            fate = courses.followed(np.full(len(units), origin.follow_up.time.max()), rng)
            start = np.where(np.isfinite(time) & origin.follow_up.entry.any(), time, 0)
        limit = np.full(len(units), np.finfo(float).max) if fate is None else fate.time
        while len(units := units[time[units] <= limit[units]]):
            clocks, timetable = time[units] - start[units], self.decisions.timetable
            walk.measure(units, time[units], timetable.strata(clocks))
            steps = walk.step(units, timetable.strata(clocks))
            waits = timetable.draw_waits(clocks, steps, rng)
            following = np.where(steps >= LEAVING, np.inf, timetable.next_visits(clocks, waits))
            until[units] = np.where(np.isinf(following), time[units] + waits, np.inf)
            time[units] = start[units] + following
        if fate is None:
            return walk.data(None)
        until = np.maximum(until, np.nextafter(fate.entry, np.inf))
        cause = np.where(fate.time <= until, fate.cause, CENSORED)
        data = walk.data(FollowUp(fate.entry, np.minimum(fate.time, until), cause))
        assert data.follow_up is not None
        brought = event_visits(courses.endpoints, origin, data.follow_up, rng)
        return data.then(
            courses.measured(replace(data, measurements=tuple(brought)), rng).measurements
        )

    def _first_visits(self, courses: Courses, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """No value bears on a first visit, so each subject keeps its own. Gives its time, and the
        censoring of those who have none."""
        origin, sources = courses.origin, courses.sources
        time, until = np.full((2, len(sources)), np.inf)
        planned = origin.take(sources)
        if origin.follow_up is not None:
            until = draw_censoring(origin.follow_up, sources, rng)
            unending = FollowUp.event_free(until, origin.follow_up.entry[sources])
            planned = self.own_visits.planned(courses, unending, rng)
        for endpoint, rows in zip(courses.endpoints, planned.measurements, strict=True):
            if endpoint.repeated:
                np.minimum.at(time, rows.unit, rows.time)
        return time, np.where(np.isinf(time), until, np.inf)


class _Walk:
    """One simulation as it goes from visit to visit: what is known, and the rows so far."""

    def __init__(self, process: FittedProcess, courses: Courses, rng: np.random.Generator) -> None:
        self.decisions, self.models = process.decisions, process.models
        self.courses, self.rng, self.subjects = (
            courses,
            rng,
            courses.origin.subjects[courses.sources],
        )
        self.known = self.decisions.past.nothing(len(self.subjects))
        self.last_steps = np.full(len(self.subjects), USUAL)
        self.rows: list[list[Measurements]] = [[] for _ in courses.endpoints]

    def measure(self, units: Ints, times: Floats, strata: Ints | None) -> None:
        """A visit of these units or, without `strata`, the endpoints that are measured once."""
        decisions, before = self.decisions, self.known[units]
        due = np.array([e.repeated == (strata is not None) for e in decisions.endpoints])
        possible = decisions.past.measurable[self.subjects[units]] & due
        drawn, values = self._drawn(units, times, possible)
        after, present = decisions.past.updated(before, values), np.zeros_like(possible)
        absent = decisions.past.updated(before, np.full_like(values, np.nan))
        for j in decisions.order:
            known = decisions.known_at(j, before, np.where(present[:, :, None], after, absent))
            skipped = self._choose(j, units, 0 * units if strata is None else strata, known) > 0
            present[:, j] = possible[:, j] & (~skipped | decisions.is_forced(j, present))
            kept = present[np.searchsorted(units, drawn[j].unit), j]
            self.rows[j].append(drawn[j].where(kept))
        self.known[units] = np.where(present[:, :, None], after, absent)

    def step(self, units: Ints, strata: Ints) -> Ints:
        self.last_steps[units] = self._choose(-1, units, strata, self.known[units])
        return self.last_steps[units]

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
        drawn = self.courses.measured(Dataset(self.subjects, schedule, None), self.rng).measurements
        values = np.full(possible.shape, np.nan)
        for j, place in enumerate(places):
            values[place, j] = drawn[j].y
        return drawn, values

    def _choose(self, decision: int, units: Ints, strata: Ints, known: Floats) -> Ints:
        features = self.decisions.past.features(self.subjects[units], self.last_steps[units], known)
        running = np.cumsum(self.models[decision].chances(strata, features), axis=1)
        return np.asarray(
            np.sum(running < self.rng.random((len(units), 1)) * running[:, -1:], axis=1)
        )

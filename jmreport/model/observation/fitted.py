"""An observation process fitted to the data, in which decisions may rest on earlier values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import CENSORED, Dataset, FollowUp
from jmreport.model.design import Cause, Endpoint
from jmreport.model.observation.decisions import Decisions
from jmreport.model.observation.event_visits import event_visits
from jmreport.model.observation.looks import Looks
from jmreport.model.observation.own_visits import OwnVisits, own_censoring
from jmreport.model.observation.selection import SelectedModels, select, without_dependence
from jmreport.model.observation.timetable import LEAVING, SHORT_WAIT
from jmreport.model.observation.walk import Walk
from jmreport.model.simulation.courses import Courses


@dataclass(frozen=True)
class FittedProcess(SelectedModels):
    """Where the data show no dependence, each subject keeps its own visits."""

    decisions: Decisions
    own_visits: OwnVisits

    @staticmethod
    def of(
        endpoints: Sequence[Endpoint], causes: Sequence[Cause], data: Dataset, own_visits: OwnVisits
    ) -> FittedProcess:
        decisions = Decisions.of(endpoints, causes, data)
        found = select(decisions.made_in(data), decisions.past)
        by_design = set(range(len(endpoints))) - {each.decision for each in found.dependences}
        narrower = decisions.only_where_measured(data, by_design)
        if found.dependences and (narrower.past.measurable != decisions.past.measurable).any():
            made = narrower.made_in(data)
            models = (
                without_dependence(made[k], narrower.past) if k in by_design else model
                for k, model in enumerate(found.models)
            )
            decisions, found = narrower, replace(found, models=tuple(models))
        return FittedProcess(**vars(found), decisions=decisions, own_visits=own_visits)

    @property
    def decides_the_end(self) -> bool:
        """Whether leaving or stopping depends on values. If not, each subject keeps its own."""
        return any(each.option >= LEAVING for each in self.dependences)

    def observe(self, courses: Courses, rng: np.random.Generator) -> Dataset:
        if not self.dependences:
            return self.own_visits.observe(courses, rng)
        walk, origin = Walk(self.decisions, self.models, courses, rng), courses.origin
        looks = Looks.of(courses.endpoints, courses.causes, origin)
        time, last, until = self._own_spans(courses, looks, rng)
        units, timetable = np.arange(len(time)), self.decisions.timetable
        walk.measure(units, np.zeros(len(units)), None)
        start = np.where(np.isfinite(time) & self.decisions.from_first_visit, time, 0)
        fate, limit = None, np.full(len(units), np.finfo(float).max)
        hidden = np.zeros(len(units), bool)
        if origin.follow_up is not None:
            fate = courses.followed(
                np.full(len(units), longest := origin.follow_up.time.max()), rng
            )
            if looks is not None:
                hidden = looks.hidden(fate, courses.sources, courses.keeps_events, rng)
            # Nobody knows of a hidden event, so the visits go on, and are cut where it is found.
            limit = np.where(hidden, longest, fate.time)
        while len(units := units[time[units] <= np.minimum(limit, until)[units]]):
            clocks = time[units] - start[units]
            walk.measure(units, time[units], strata := timetable.strata(clocks))
            going_on = time[units] + SHORT_WAIT * timetable.usual_waits[strata] <= last[units]
            steps = walk.step(units, strata, None if self.decides_the_end else going_on)
            waits = timetable.draw_waits(clocks, steps, rng)
            following = np.where(steps >= LEAVING, np.inf, timetable.next_visits(clocks, waits))
            if self.decides_the_end:
                until[units] = np.where(np.isinf(following), time[units] + waits, np.inf)
            time[units] = start[units] + following
        if fate is None:
            return walk.data(None)
        until = np.maximum(until, np.nextafter(fate.entry, np.inf))
        cause = np.where(fate.time <= until, fate.cause, CENSORED)
        follow_up = FollowUp(fate.entry, np.minimum(fate.time, until), cause)
        data = walk.data(replace(follow_up, time=np.minimum(limit, until)))
        if looks is not None:
            data = looks.coarsened(
                follow_up, hidden & ~follow_up.censored, courses.sources, data, rng
            )
            walk.go_back(data)
        assert data.follow_up is not None
        brought = event_visits(courses.endpoints, origin, data.follow_up, rng)
        return courses.with_occurrences(data.then(walk.measured(brought)), rng)

    def _own_spans(
        self, courses: Courses, looks: Looks | None, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Each subject's own first and last visit, and its censoring, had it no event."""
        origin, sources = courses.origin, courses.sources
        first, last, until = np.multiply.outer([1, -1, 1], np.full(len(sources), np.inf))
        planned = origin.take(sources)
        if origin.follow_up is not None:
            until = own_censoring(courses, looks, rng)
            unending = FollowUp.event_free(until, origin.follow_up.entry[sources])
            planned = self.own_visits.planned(courses, unending, looks, rng)
        for endpoint, rows in zip(courses.endpoints, planned.measurements, strict=True):
            if endpoint.repeated:
                np.minimum.at(first, rows.unit, rows.time)
                np.maximum.at(last, rows.unit, rows.time)
        return first, last, until

"""Visits and censoring that take no notice of the outcomes: each subject keeps its own."""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp, Measurements
from jmreport.model.hazards.kaplan_meier import draw_censoring
from jmreport.model.observation.event_visits import event_visits, scheduled
from jmreport.model.simulation.courses import Courses

DONOR_TRIES = 20


@dataclass(frozen=True)
class OwnVisits:
    """A subject who outlives its observed follow-up takes its later visits from a donor."""

    lent: tuple[Measurements, ...] = ()
    """Each subject's later visits of each endpoint, where covariates tie it to matched donors.
    Otherwise each simulation draws its donors at random."""

    def observe(self, courses: Courses, rng: np.random.Generator) -> Dataset:
        observed = courses.origin
        if observed.follow_up is None:
            return courses.measured(observed, rng)
        follow_up = courses.followed(draw_censoring(observed.follow_up, courses.sources, rng), rng)
        planned = self.planned(courses, follow_up, rng)
        brought = event_visits(courses.endpoints, observed, follow_up, rng)
        return courses.measured(planned.then(brought), rng)

    def planned(self, courses: Courses, follow_up: FollowUp, rng: np.random.Generator) -> Dataset:
        """The visits within this follow-up, apart from any at an event."""
        observed, sources = scheduled(courses.endpoints, courses.origin), courses.sources
        assert observed.follow_up is not None
        seen_until, subjects = observed.follow_up.time[sources], observed.subjects[sources]
        outliving = np.flatnonzero(follow_up.time > seen_until)
        span = seen_until[outliving], follow_up.time[outliving]
        donors = subjects[outliving] if self.lent else _draw_donors(observed.follow_up, *span, rng)
        schedule = [rows.take(sources) for rows in observed.measurements]
        for j, lenders in enumerate(self.lent or observed.measurements):
            if courses.endpoints[j].repeated:
                lent = lenders.take(donors)
                lent = Measurements(outliving[lent.unit], lent.time, lent.y)
                rows = schedule[j].then(lent.where(lent.time > seen_until[lent.unit]))
                schedule[j] = rows.where(rows.time <= follow_up.time[rows.unit])
        return Dataset(subjects, tuple(schedule), follow_up)


def _draw_donors(
    follow_up: FollowUp, since: Floats, until: Floats, rng: np.random.Generator
) -> Ints:
    """Random subjects followed up to `until`, and if possible in the study since `since`."""
    order = np.argsort(follow_up.time, kind="stable")
    first = np.searchsorted(follow_up.time[order], until)
    donors = order[rng.integers(first, len(order))]
    for _ in range(DONOR_TRIES):
        late = np.flatnonzero(follow_up.entry[donors] > since)
        if not len(late):
            break
        others = order[rng.integers(first[late], len(order))]
        earlier = follow_up.entry[others] < follow_up.entry[donors[late]]
        donors[late[earlier]] = others[earlier]
    return donors

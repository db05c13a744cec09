"""Visits and censoring that take no notice of the outcomes: each subject keeps its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp, Measurements
from jmreport.model.hazards.kaplan_meier import draw_censoring
from jmreport.model.observation.event_visits import event_visits, scheduled
from jmreport.model.observation.looks import Looks
from jmreport.model.simulation.courses import Courses

DONOR_TRIES = 20


@dataclass(frozen=True)
class OwnVisits:
    """A subject who outlives its observed follow-up takes its later visits from a donor, who is
    looked at as often as itself if events wait for looks."""

    lent: tuple[Measurements, ...] = ()
    """Each subject's later visits of each endpoint, where covariates tie it to matched donors.
    Otherwise each simulation draws its donors at random."""

    def observe(self, courses: Courses, rng: np.random.Generator) -> Dataset:
        observed = courses.origin
        if observed.follow_up is None:
            return courses.measured(observed, rng)
        looks = Looks.of(courses.endpoints, courses.causes, observed)
        until = own_censoring(courses, looks, rng)
        fate = courses.followed(until, rng)
        if looks is None:
            planned = self.planned(courses, fate, None, rng)
        else:
            hidden = looks.hidden(fate, courses.sources, courses.keeps_events, rng)
            unaware = replace(fate, time=np.where(hidden, until, fate.time))
            planned = self.planned(courses, unaware, looks, rng)
            planned = looks.coarsened(fate, hidden, courses.sources, planned, rng)
        assert planned.follow_up is not None
        brought = event_visits(courses.endpoints, observed, planned.follow_up, rng)
        return courses.with_occurrences(courses.measured(planned.then(brought), rng), rng)

    def planned(
        self, courses: Courses, follow_up: FollowUp, looks: Looks | None, rng: np.random.Generator
    ) -> Dataset:
        """The visits within this follow-up, apart from any at an event."""
        observed, sources = scheduled(courses.endpoints, courses.origin), courses.sources
        assert observed.follow_up is not None
        seen_until, subjects = observed.follow_up.time[sources], observed.subjects[sources]
        outliving = np.flatnonzero(follow_up.time > seen_until)
        span = seen_until[outliving], follow_up.time[outliving]
        donors = subjects[outliving]
        if not self.lent:
            for members, mine in _by_group(len(observed), looks, sources[outliving]):
                pool = observed.follow_up.take(members)
                donors[mine] = members[_draw_donors(pool, span[0][mine], span[1][mine], rng)]
        schedule = [rows.take(sources) for rows in observed.measurements]
        for j, lenders in enumerate(self.lent or observed.measurements):
            if courses.endpoints[j].repeated:
                lent = lenders.take(donors)
                lent = Measurements(outliving[lent.unit], lent.time, lent.y)
                since = seen_until
                if looks is not None:
                    since = _clear_of_last_visits(observed.measurements[j], observed.follow_up)[
                        sources
                    ]
                rows = schedule[j].then(lent.where(lent.time > since[lent.unit]))
                schedule[j] = rows.where(rows.time <= follow_up.time[rows.unit])
        return Dataset(subjects, tuple(schedule), follow_up)


def own_censoring(courses: Courses, looks: Looks | None, rng: np.random.Generator) -> Floats:
    """When each unit's follow-up would end without an event. That is a look, so it is drawn among
    those who are looked at alike."""
    follow_up, sources, until = (
        courses.origin.follow_up,
        courses.sources,
        np.empty(len(courses.sources)),
    )
    assert follow_up is not None
    for members, mine in _by_group(len(courses.origin), looks, sources):
        places = np.searchsorted(members, sources[mine])
        until[mine] = draw_censoring(follow_up.take(members), places, rng)
    return until


def _by_group(size: int, looks: Looks | None, sources: Ints) -> Iterator[tuple[Ints, Bools]]:
    """Each group's observed units, and which of `sources` are among them."""
    groups = np.zeros(size, np.intp) if looks is None else looks.groups
    for group in np.unique(groups[sources]):
        yield np.flatnonzero(groups == group), groups[sources] == group


def _clear_of_last_visits(rows: Measurements, follow_up: FollowUp) -> Floats:
    """From when each unit borrows visits. One whose event was found at a visit has just had that
    visit, and must not have its donor's too because that came a few days later."""
    waits = np.diff(rows.time)[np.diff(rows.unit) == 0]
    found = follow_up.has_event_at(rows.unit, rows.time) & follow_up.in_interval[rows.unit]
    since = follow_up.time.copy()
    since[rows.unit[found]] += np.quantile(waits[waits > 0], 0.25) / 2 if waits.any() else 0
    return since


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

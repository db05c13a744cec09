"""Covariates and visits past each subject's follow-up, where a simulation can take it.

Whether visits are continued, and from whom, rests on the model's formulas alone, so that no check
changes the numbers of another.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jmreport.data.continuation.donors import Donors, match_donors
from jmreport.data.formulas.covariates import Covariate, Steps, WindowedSteps
from jmreport.data.formulas.subject_times import distinct_moments
from jmreport.data.sources.selection import Selection
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp, Measurements
from jmreport.model.observation.own_visits import OwnVisits
from jmreport.spec import limits


@dataclass(frozen=True, eq=False)
class Continuation:
    follow_up: FollowUp
    steady: tuple[Steps, ...]
    """The formulas' columns that have one value a subject."""
    visits: Measurements
    """Of every source, if there are `donors` to lend them. The values mean nothing."""
    donors: Donors | None
    """None where no formula has a changing column, and each simulation draws its own."""

    @staticmethod
    def of(
        follow_up: FollowUp, columns: Sequence[Steps], sources: Sequence[Selection]
    ) -> Continuation:
        changing = [steps for steps in dict.fromkeys(columns) if steps.varies]
        steady = tuple(steps for steps in dict.fromkeys(columns) if not steps.varies)
        timed = ((s.subjects, s.times) for s in sources if s.source.time is not None)
        subjects, times = distinct_moments(timed if changing else ())
        visits = Measurements(subjects, times, np.zeros(len(times)))
        donors = match_donors(follow_up, changing, steady) if changing else None
        return Continuation(follow_up, steady, visits, donors)

    def own_visits(self, measurements: Sequence[Measurements]) -> OwnVisits:
        """The process whose borrowed visits come from the donors who lend the covariates."""
        donors = self.donors
        return OwnVisits(tuple(map(donors.lent, measurements)) if donors else ())

    def with_visits(self, steps: Steps) -> Steps:
        """At each borrowed visit, the column takes the value of the donor who lent the visit."""
        assert self.donors is not None
        if not steps.varies:
            return steps
        return _appended(steps, self.donors.lent(_read(steps, self.visits.unit, self.visits.time)))

    def for_a_check(self, steps: Steps, source: Selection) -> Covariate:
        if not steps.varies:
            return steps
        if self.donors is not None:
            return self.with_visits(steps)
        # The visits will be a random donor's, so the column needs a value for any visit's time.
        seen = _read(steps, source.subjects, source.times)
        lent = match_donors(self.follow_up, [steps], self.steady).lent(seen)
        nearest = _appended(steps, _from_halfway(lent, seen, self.follow_up.time))
        if len(np.unique(seen.y)) > limits.GROUPS:
            return nearest
        return WindowedSteps.of(nearest, self.follow_up.time, seen.time, seen.y)


def _read(steps: Steps, subjects: Ints, times: Floats) -> Measurements:
    return Measurements(subjects, times, steps.at(subjects, times))


def _appended(steps: Steps, lent: Measurements) -> Steps:
    rows = Measurements(steps.subjects, steps.starts, steps.values).then(lent)
    return Steps.of(steps.kind, rows.unit, rows.time, rows.y, steps.n_subjects)


def _from_halfway(lent: Measurements, own: Measurements, end: Floats) -> Measurements:
    """Each borrowed value starts halfway from the visit before, though never within follow-up."""
    rows = own.then(lent)
    before = np.where(np.diff(rows.unit, prepend=-1) > 0, -np.inf, np.roll(rows.time, 1))
    starts = np.maximum((before + rows.time) / 2, np.nextafter(end, np.inf)[rows.unit])
    return replace(rows, time=starts).where(rows.time > end[rows.unit])

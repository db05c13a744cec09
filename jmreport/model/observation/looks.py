"""When a simulated event that lies between two looks is found.

No look takes any notice of the simulated event's time, so the coarsening is at random and the
likelihood of the interval is right. The end of follow-up is always a look, because the likelihood
takes a censored subject as event-free until then.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Bools, Ints, distinct_keys
from jmreport.model.dataset import ROUNDING, Dataset, FollowUp, Measurements
from jmreport.model.design import Cause, Endpoint
from jmreport.model.observation.event_visits import follows_finding, shares_on_visits
from jmreport.model.observation.look_schedule import LookSchedule, alike_in_looks, nearest

# Of the intervals' starts and of their ends. An end can be that of follow-up, with no visit.
STARTS_ON_VISITS, ENDS_ON_VISITS = 0.9, 0.5


@dataclass(frozen=True)
class Looks:
    observed: FollowUp
    groups: Ints
    """Of the observed units. Those in one group are looked at equally often."""
    brought: tuple[bool, ...]
    """Of each endpoint, whether it is measured because an event was found."""
    endpoints: tuple[int, ...]
    """Those on whose visits the looks fall, if any."""
    at_every_visit: bool
    """Whether each of those visits is a look. If not, the looks follow a `LookSchedule`."""

    @staticmethod
    def of(endpoints: Sequence[Endpoint], causes: Sequence[Cause], data: Dataset) -> Looks | None:
        """None where every event is exact."""
        follow_up = data.follow_up
        if follow_up is None or not follow_up.in_interval.any():
            return None
        pairs = zip(endpoints, data.measurements, strict=True)
        brought = tuple(follows_finding(endpoint, rows, follow_up) for endpoint, rows in pairs)
        groups = alike_in_looks(causes, data.subjects, follow_up)
        found = Looks(follow_up, groups, brought, (), False)
        repeated = tuple(j for j, e in enumerate(endpoints) if e.repeated and not brought[j])
        for chosen in dict.fromkeys([repeated, *((j,) for j in repeated)]):
            visits = _visits(data, chosen)
            starts, ends = shares_on_visits(visits, follow_up)
            if starts >= STARTS_ON_VISITS and ends >= ENDS_ON_VISITS:
                after, time = follow_up.last_free[visits.unit], follow_up.time[visits.unit]
                inside = visits.time > after * (1 + ROUNDING)
                if not (inside & (visits.time < time * (1 - ROUNDING))).any():
                    return replace(found, endpoints=chosen, at_every_visit=True)
                found = replace(found, endpoints=found.endpoints or chosen)
        return found

    def hidden(self, fate: FollowUp, sources: Ints, kept: bool, rng: np.random.Generator) -> Bools:
        """Which events wait for a look: of each cause, the observed share. An observed event that
        is `kept` stays as it was."""
        own = self.observed
        size = max(own.cause.max(), fate.cause.max()) + 2
        counts, within = (np.bincount(own.cause + 1, w, size) for w in (None, own.in_interval))
        drawn = rng.random(len(sources)) < (within / np.maximum(counts, 1))[fate.cause + 1]
        stands = kept & ~own.censored[sources]
        return np.where(stands, own.in_interval[sources], drawn) & ~fate.censored

    def coarsened(
        self, fate: FollowUp, hidden: Bools, sources: Ints, seen: Dataset, rng: np.random.Generator
    ) -> Dataset:
        """With each hidden event of `fate` between its looks, and no visit after it is found.
        `seen` has the visits and the end that such a unit would have had without its event."""
        assert seen.follow_up is not None
        units = np.flatnonzero(hidden)
        visits, times = _visits(seen, self.endpoints).take(units), fate.time[units]
        entry, end = fate.entry[units], seen.follow_up.time[units]
        if self.at_every_visit:
            before, following = nearest(visits, np.arange(len(units)), times)
        else:
            schedule = LookSchedule(self.observed, self.groups)
            before, following = schedule.around(sources[units], times, visits, rng)
        after, time = fate.time.copy(), fate.time.copy()
        after[units], time[units] = np.maximum(before, entry), np.minimum(following, end)
        follow_up, measurements = replace(fate, time=time, after=after), []
        for rows, is_brought in zip(seen.measurements, self.brought, strict=True):
            # Where finding the event brings a visit about, that one is added later.
            last = time * (1 - ROUNDING if is_brought else 1)
            measurements.append(rows.where(~hidden[rows.unit] | (rows.time <= last[rows.unit])))
        return Dataset(seen.subjects, tuple(measurements), follow_up)


def _visits(data: Dataset, endpoints: tuple[int, ...]) -> Measurements:
    keys = distinct_keys([data.measurements[j].keys for j in endpoints])
    return Measurements(keys.real.astype(np.intp), keys.imag, np.zeros(len(keys)))

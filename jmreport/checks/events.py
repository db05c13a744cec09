"""The distribution of the event times, against simulated follow-up."""

from dataclasses import dataclass, replace

import numpy as np

from jmreport.checks.base import Values
from jmreport.checks.centring import RawCheck
from jmreport.checks.sample import Sample
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.hazards.kaplan_meier import at_risk, cumulative_incidence
from jmreport.results.checks import Label

POINTS = 20
ENOUGH_AT_RISK = 20


def time_grid(follow_up: FollowUp) -> Floats:
    """From when to when enough are at risk: with late entry, one early death can end the curve."""
    times = np.unique(np.concatenate([np.nextafter(follow_up.entry, np.inf), follow_up.time]))
    sizes = at_risk(follow_up, times)
    enough = times[sizes >= min(ENOUGH_AT_RISK, sizes.max() / 4)]
    return np.linspace(np.nextafter(enough[0], 0), enough[-1], POINTS + 1)


@dataclass(frozen=True)
class EventCheck(RawCheck):
    grid: Floats
    """The curves start at its first time, among those who are then event-free."""

    @property
    def involves_events(self) -> bool:
        return True

    def statistics(self, sample: Sample, stacked: Dataset, copies: int) -> Floats:
        assert stacked.follow_up is not None
        since, n_causes = self.grid[0], len(sample.study.cohort.causes)
        later = replace(stacked.follow_up, entry=np.maximum(stacked.follow_up.entry, since))
        curves = []
        for units in np.arange(len(stacked)).reshape(copies, -1):
            one = later.take(units[later.time[units] > since])
            curves.append(cumulative_incidence(one, n_causes, self.grid[1:]))
        return np.array(curves)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        pairs = zip(sample.study.cohort.causes, self.values(sample, self.grid[1:]), strict=True)
        return {Label(kind="incidence", of=(cause.name,)): value for cause, value in pairs}

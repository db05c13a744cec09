"""The distribution of the event times, overall and in subgroups, against simulated follow-up."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from jmreport.checks.base import Values
from jmreport.checks.centring import RawCheck
from jmreport.checks.sample import Sample
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.hazards.kaplan_meier import at_risk, cumulative_incidence
from jmreport.model.parameters.scaled_cause import ScaledCause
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
class Subgroup:
    label: str
    units: Ints
    grid: Floats
    """The curves start at its first time, among those who are then event-free."""


@dataclass(frozen=True)
class EventCheck(RawCheck):
    """An event within an interval counts when it is found, in the data and replicates alike."""

    groups: tuple[Subgroup, ...]
    """All the subjects come first."""

    kind = "incidence"

    def events(self, sample: Sample) -> tuple[ScaledCause, ...]:
        return sample.study.fit.model.structure.causes

    def curves(self, sample: Sample, follow_up: FollowUp, times: Floats) -> Floats:
        """(events, times)"""
        return cumulative_incidence(follow_up, len(self.events(sample)), times)

    @property
    def involves_events(self) -> bool:
        return True

    def statistics(self, sample: Sample, stacked: Dataset, copies: int) -> Floats:
        assert stacked.follow_up is not None
        take = stacked.follow_up.take
        return np.array(
            [
                np.vstack(
                    [
                        self.curves(sample, take(first + g.units).since(g.grid[0]), g.grid[1:])
                        for g in self.groups
                    ]
                )
                for first in range(0, len(stacked), len(sample.data))
            ]
        )

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        places = product(self.groups, self.events(sample))
        return {
            Label(kind=self.kind, of=(cause.source.name,), group=group.label): replace(
                value, x=group.grid[1:]
            )
            for (group, cause), value in zip(places, self.values(sample), strict=True)
        }

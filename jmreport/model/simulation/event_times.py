"""Event times for known random effects, by inverting the cumulative hazard:
(25) in docs/algorithm.md."""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.likelihood.blocks import hazard_blocks
from jmreport.model.likelihood.terms.exposure import LARGEST_LOG_RATE
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.likelihood.terms.interval import Interval
from jmreport.model.parameters.structure import Structure

INVERSION_STEPS = 80
# On the log of the cumulative hazard, before a last Newton step that squares the error.
INVERSION_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Hazards:
    """The hazards of units whose random effects are known."""

    structure: Structure
    theta: Floats
    time_points: int
    subjects: Ints
    effects: Floats
    entry: Floats

    def draw(self, until: Floats, rng: np.random.Generator) -> FollowUp:
        """Each unit's first event, of a cause chosen by the hazards then, or else censoring."""
        drawn = FollowUp.event_free(until.copy(), self.entry)
        units, times = self.invert(rng.standard_exponential(len(until)), until)
        drawn.time[units], drawn.cause[units] = times, 0
        if len(self.structure.causes) > 1 and len(units):
            shares = np.cumsum(self.at(units, times)[1], axis=0)
            drawn.cause[units] = np.sum(shares[:-1] < rng.random(len(units)) * shares[-1], axis=0)
        return drawn

    def within_intervals(self, units: Ints, found: FollowUp, rng: np.random.Generator) -> Floats:
        """When these units' events happened, given their intervals and causes, to the nearest of
        the integral's nodes."""
        times, chances = np.empty(len(units)), rng.random(len(units))
        for part in hazard_blocks(self.structure, self.subjects[units], found, self.time_points):
            span = self.subjects[units[part]], found.take(part), self.time_points, self.theta
            interval = Interval.of(self.structure, *span)
            values = np.column_stack([np.ones(len(part)), self.effects[units[part]]])
            shares = interval.at(self.theta).cells(values[:, :, None]).shares[:, :, 0].cumsum(1)
            cell = np.sum(shares < chances[part, None] * shares[:, -1:], axis=1)
            times[part] = interval.hazards[0].times[np.arange(len(part)), cell]
        return np.clip(times, np.nextafter(found.last_free, np.inf), found.time)

    def at(self, units: Ints, times: Floats) -> tuple[Floats, Floats]:
        """The total cumulative hazard since entry, and the hazards as (causes, units)."""
        structure, points, subjects = self.structure, self.time_points, self.subjects[units]
        at_risk = FollowUp.event_free(times, self.entry[units])
        cumulative, log_rates = np.zeros(len(units)), np.empty((len(structure.causes), len(units)))
        for part in hazard_blocks(structure, subjects, at_risk, points):
            values = np.column_stack([np.ones(len(part)), self.effects[units[part]]])
            for cause in structure.causes:
                span = subjects[part], at_risk.take(part), points, self.theta
                hazard = Hazard.of(cause, structure.n_effects, *span).at(self.theta)
                cumulative[part] += hazard.cumulative(values[:, :, None])[:, 0]
                log_rates[cause.index, part] = np.einsum(
                    "ni,ni->n", hazard.log_hazard[:, -1], values
                )
        return cumulative, np.exp(np.minimum(log_rates, LARGEST_LOG_RATE))

    def invert(self, targets: Floats, until: Floats) -> tuple[Ints, Floats]:
        """The units whose cumulative hazard reaches its target by `until`, and when it does.

        Newton's method on log H against log time at risk, where a Weibull is a line; a step that
        leaves the bracket is replaced by bisection.
        """
        cumulative, rates = self.at(np.arange(len(until)), until)
        units = np.flatnonzero(cumulative > targets)
        cumulative, rates = cumulative[units], rates[:, units]
        high = np.log(until[units] - self.entry[units])
        low, position, active = high - 40, high.copy(), np.arange(len(units))
        for _ in range(INVERSION_STEPS):
            here = position[active]
            with np.errstate(all="ignore"):  # a hazard that underflows falls to bisection
                excess = np.log(cumulative / targets[units[active]])
                moved = here - excess * cumulative / (rates.sum(axis=0) * np.exp(here))
            high[active] = np.where(excess > 0, here, high[active])
            low[active] = np.where(excess > 0, low[active], here)
            inside = (moved >= low[active]) & (moved <= high[active])
            position[active] = np.where(inside, moved, (low[active] + high[active]) / 2)
            settled = inside & (np.abs(excess) < INVERSION_TOLERANCE)
            active = active[~settled & (high[active] - low[active] > 1e-7)]
            if not len(active):
                break
            times = self.entry[units[active]] + np.exp(position[active])
            cumulative, rates = self.at(units[active], times)
        earliest = np.nextafter(self.entry[units], np.inf)
        return units, np.clip(self.entry[units] + np.exp(position), earliest, until[units])

"""Simulated follow-up: new event times, and the visits that they leave room for."""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import CENSORED, Dataset, FollowUp, Measurements
from jmreport.model.hazards.kaplan_meier import draw_censoring
from jmreport.model.likelihood.blocks import hazard_blocks
from jmreport.model.likelihood.ladders import Quadrature
from jmreport.model.likelihood.terms.exposure import LARGEST_LOG_RATE
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.parameters.structure import Structure

INVERSION_STEPS = 80
# On the log of the cumulative hazard, before a last Newton step that squares the error.
INVERSION_TOLERANCE = 1e-3
DONOR_TRIES = 20


@dataclass(frozen=True)
class Hazards:
    """The hazards of units whose random effects are known."""

    structure: Structure
    theta: Floats
    quadrature: Quadrature
    subjects: Ints
    effects: Floats
    entry: Floats

    def at(self, units: Ints, times: Floats) -> tuple[Floats, Floats]:
        """The all-cause cumulative hazard since entry, and each cause's hazard."""
        structure, points, subjects = (
            self.structure,
            self.quadrature.time_points,
            self.subjects[units],
        )
        at_risk = FollowUp(self.entry[units], times, np.full(len(units), CENSORED))
        cumulative, log_rates = np.zeros(len(units)), np.empty((len(structure.causes), len(units)))
        for part in hazard_blocks(structure, subjects, at_risk, points):
            values = np.column_stack([np.ones(len(part)), self.effects[units[part]]])
            for cause in structure.causes:
                hazard = Hazard.of(
                    cause,
                    structure.n_effects,
                    subjects[part],
                    at_risk.take(part),
                    points,
                    self.theta,
                ).at(self.theta)
                cumulative[part] += hazard.cumulative(values[:, :, None])[:, 0]
                log_rates[cause.index, part] = np.einsum("ni,ni->n", hazard.at_end, values)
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


def simulate_follow_up(
    hazards: Hazards, observed: Dataset, origin: Ints, rng: np.random.Generator
) -> Dataset:
    """Follow-up and visits for new units, each a copy of unit `origin` of the observed data."""
    assert observed.follow_up is not None
    time = draw_censoring(observed.follow_up, origin, rng)
    cause = np.full(len(origin), CENSORED)
    units, event_times = hazards.invert(rng.standard_exponential(len(origin)), time)
    time[units], cause[units] = event_times, 0
    if len(hazards.structure.causes) > 1 and len(units):
        shares = np.cumsum(hazards.at(units, event_times)[1], axis=0)
        cause[units] = np.sum(shares[:-1] < rng.random(len(units)) * shares[-1], axis=0)
    seen_until = observed.follow_up.time[origin]
    outliving = np.flatnonzero(time > seen_until)
    schedules = [endpoint.source.schedule for endpoint in hazards.structure.endpoints]
    if any(schedule is not None for schedule in schedules):
        donors = hazards.subjects[outliving]
    else:
        donors = _draw_donors(observed.follow_up, seen_until[outliving], time[outliving], rng)
    measurements = []
    for endpoint, values in zip(hazards.structure.endpoints, observed.measurements, strict=True):
        own, schedule = values.take(origin), endpoint.source.schedule
        if endpoint.source.repeated:
            lent = (values if schedule is None else schedule).take(donors)
            lent = Measurements(outliving[lent.unit], lent.time, lent.y)
            own = joined(own, lent.where(lent.time > seen_until[lent.unit]))
            own = own.where(own.time <= time[own.unit])
        measurements.append(own)
    return Dataset(hazards.subjects, tuple(measurements), FollowUp(hazards.entry, time, cause))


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


def joined(early: Measurements, late: Measurements) -> Measurements:
    """Sorted by unit. Each unit's rows must be in order of time, and its late rows later."""
    unit = np.concatenate([early.unit, late.unit])
    order = np.argsort(unit, kind="stable")
    time, y = np.concatenate([early.time, late.time]), np.concatenate([early.y, late.y])
    return Measurements(unit[order], time[order], y[order])

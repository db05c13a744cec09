"""Occurrences of a recurrent event, for known random effects.

The hazard is h₀(clock) · m(t), where m holds the covariates, the associations and the frailty. Only
the clock depends on earlier occurrences, so m is tabulated once, as constant within short cells,
and each occurrence then costs one look-up in the cumulative baseline H₀.
"""

from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Floats, Ints, ranges
from jmreport.model.dataset import FollowUp, Occurrences
from jmreport.model.likelihood.blocks import like_sized
from jmreport.model.likelihood.terms.exposure import LARGEST_LOG_RATE, rates
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.parameters.scaled_cause import STEEP_POWER, ScaledCause
from jmreport.model.quadrature.rules import time_nodes

CELLS = 96
"""A subject's, where m moves with time. If log m rises by 5 in all, the cumulative hazard is off by
one part in 10,000."""
BASELINE_GRID = np.union1d(np.geomspace(1e-14, 1, 200), np.linspace(0, 1, 401)[1:])
BASELINE_NODES = 3
# Between the strata on the log scales, so that one table serves them all.
STRATUM_STEP = 2000.0
MOST_OCCURRENCES = 5000


class Explosive(ArithmeticError):
    """The model gives some subject more occurrences than any study could hold."""

    def __init__(self, event: str) -> None:
        super().__init__(event)
        self.cause = f"the model gives a subject an implausible number of occurrences of {event}"

    def __str__(self) -> str:
        return self.cause


@dataclass(frozen=True)
class CumulativeBaseline:
    """log H₀ against log time, between whose points a Weibull is exact."""

    log_times: Floats
    logs: Floats

    @staticmethod
    def of(cause: ScaledCause, theta: Floats, longest: float) -> CumulativeBaseline:
        baseline, omega = cause.baseline, theta[cause.omega]
        times = np.union1d(longest * BASELINE_GRID, [t for t in baseline.breaks if 0 < t < longest])
        rule = BASELINE_NODES, baseline.node_power(omega)
        nodes, weights = time_nodes(np.zeros(1), times[-1:], times[None, :-1], *rule)
        features, strata = baseline.features(nodes), np.arange(cause.strata.max() + 1)
        logs = np.vstack([baseline.log_hazard(features, s[None], omega).value for s in strata])
        cells = weights * rates(logs)
        totals = cells.cumsum(axis=1)[:, BASELINE_NODES - 1 :: BASELINE_NODES]
        steps = STRATUM_STEP * strata[:, None]
        return CumulativeBaseline((np.log(times) + steps).ravel(), (_log(totals) + steps).ravel())

    def at(self, strata: Ints, clock: Floats) -> Floats:
        steps = STRATUM_STEP * strata
        logs = np.maximum(_log(clock), self.log_times[0]) + steps
        return np.asarray(np.exp(np.interp(logs, self.log_times, self.logs) - steps) * (clock > 0))

    def inverse(self, strata: Ints, levels: Floats) -> Floats:
        steps, size = STRATUM_STEP * strata, np.searchsorted(self.log_times, STRATUM_STEP / 2)
        ends = self.logs[strata * size], self.logs[(strata + 1) * size - 1]
        logs = np.clip(_log(levels) + steps, *ends)
        return np.asarray(np.exp(np.interp(logs, self.logs, self.log_times) - steps))


def _log(values: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(values, 1e-300)))


@dataclass(frozen=True)
class Intensity:
    """One recurrent event's hazard over each unit's (entry, time], as cells (start, stop] that are
    sorted by unit and time."""

    cause: ScaledCause
    baseline: CumulativeBaseline
    unit: Ints
    strata: Ints
    start: Floats
    stop: Floats
    multiplier: Floats
    """m in each cell."""
    latest: Floats
    """Each unit's last occurrence up to its entry, or else 0."""

    @staticmethod
    def of(
        cause: ScaledCause, theta: Floats, subjects: Ints, effects: Floats, at_risk: FollowUp
    ) -> Intensity:
        """`effects` is (units, effects). To go on from a landmark, make that the entry: the
        occurrences in `at_risk` up to then set the clock of gap time."""
        distinct, which = np.unique(subjects, return_inverse=True)
        span = FollowUp.event_free(np.zeros(len(distinct)), np.full(len(distinct), np.inf))
        np.minimum.at(span.entry, which, at_risk.entry)
        np.maximum.at(span.time, which, np.maximum(at_risk.time, at_risk.entry))
        owner, start, stop, loadings = _cells(cause, theta, distinct, span, effects.shape[1])
        first = np.searchsorted(owner + 1j * stop, which + 1j * at_risk.entry, "right")
        last = np.searchsorted(owner + 1j * start, which + 1j * at_risk.time)
        unit, cell = ranges(first, (last - first) * (at_risk.time > at_risk.entry))
        logs = loadings[cell, 0] + np.einsum("ci,ci->c", loadings[cell, 1:], effects[unit])
        longest = max(float(at_risk.time.max(initial=0)), cause.baseline.time_scale)
        return Intensity(
            cause,
            CumulativeBaseline.of(cause, theta, longest),
            unit,
            cause.strata[subjects[unit]],
            np.maximum(start[cell], at_risk.entry[unit]),
            np.minimum(stop[cell], at_risk.time[unit]),
            np.exp(np.clip(logs, -LARGEST_LOG_RATE, LARGEST_LOG_RATE)),
            at_risk.latest(cause.index, at_risk.entry),
        )

    def draw(self, rng: np.random.Generator, most: int = MOST_OCCURRENCES) -> Occurrences:
        """Raises Explosive where a unit would have more than `most`."""
        if np.isnan(self.multiplier).any():
            raise FloatingPointError(f"the hazard of {self.cause.source.name} is undefined")
        draw = self._on_gap_time if self.cause.source.on_gap_time else self._on_total_time
        cells, times = draw(rng, most)
        return Occurrences.at(self.unit[cells], times)

    def _on_total_time(self, rng: np.random.Generator, most: int) -> tuple[Ints, Floats]:
        """A Poisson process: a count for each cell, spread evenly in H₀."""
        low, high = (self.baseline.at(self.strata, t) for t in (self.start, self.stop))
        means = self.multiplier * np.maximum(high - low, 0)
        if np.bincount(self.unit, means).max(initial=0) > most:
            raise Explosive(self.cause.source.name)
        cells = np.repeat(np.arange(len(means)), rng.poisson(means))
        levels = low[cells] + rng.random(len(cells)) * (high - low)[cells]
        times = self.baseline.inverse(self.strata[cells], levels)
        return cells, np.clip(times, np.nextafter(self.start[cells], np.inf), self.stop[cells])

    def _on_gap_time(self, rng: np.random.Generator, most: int) -> tuple[Ints, Floats]:
        """Each step takes every unit to its next occurrence, or else to its next cell. A wait has
        no memory but the clock, so each step draws a new exponential."""
        cell = np.flatnonzero(np.diff(self.unit, prepend=-1))
        is_last = np.diff(self.unit, append=-1) != 0
        now, origin, counts = self.start[cell], self.latest[self.unit[cell]], 0 * cell
        cells, times = [cell[:0]], [now[:0]]
        while len(cell):
            strata, stop = self.strata[cell], self.stop[cell]
            levels = self.baseline.at(strata, now - origin)
            levels += rng.standard_exponential(len(cell)) / self.multiplier[cell]
            occurs = (levels < self.baseline.at(strata, stop - origin)) & (now < stop)
            drawn = origin + self.baseline.inverse(strata, levels)
            now = np.where(occurs, np.clip(drawn, np.nextafter(now, np.inf), stop), stop)
            cells.append(cell[occurs])
            times.append(now[occurs])
            origin, counts = np.where(occurs, now, origin), counts + occurs
            if counts.max() > most:
                raise Explosive(self.cause.source.name)
            going_on = occurs | ~is_last[cell]
            cell, counts = (cell + ~occurs)[going_on], counts[going_on]
            now, origin = now[going_on], origin[going_on]
        return np.concatenate(cells), np.concatenate(times)


def _cells(
    cause: ScaledCause, theta: Floats, subjects: Ints, span: FollowUp, n_effects: int
) -> tuple[Ints, Floats, Floats, Floats]:
    """Each cell's place in `subjects`, its start and stop, and log m as coefficients of (1, b)."""
    count = CELLS if cause.links or cause.source.with_time else 1
    power = STEEP_POWER if cause.source.steep_at_zero else 1.0
    jumps = cause.jumps_within(subjects, span)[1]
    width = 6 + n_effects + 2 * sum(len(link.owner.fixed_map) + 2 for link in cause.links)
    parts = [(subjects[:0], span.time[:0], span.time[:0], np.empty((0, 1 + n_effects)))]
    for block in like_sized((count + jumps) * width, jumps):
        own = span.take(block)
        ends = own.entry[:, None], own.time[:, None]
        even = np.linspace(own.entry ** (1 / power), own.time ** (1 / power), count + 1, axis=1)
        inner = np.hstack([even[:, 1:-1] ** power, cause.breaks(subjects[block], own)])
        edges = np.sort(np.hstack([*ends, inner.clip(*ends)]))
        widths = np.diff(edges)
        nodes = edges[:, :-1] + widths / 2, widths, widths[:, :0]
        hazard = Hazard.on_nodes(cause, n_effects, subjects[block], *nodes).at(theta)
        row, place = np.nonzero(widths > 0)
        loadings = hazard.log_hazard[row, place]
        loadings[:, 0] -= hazard.baseline.value[row, place]
        parts.append((block[row], edges[row, place], edges[row, place + 1], loadings))
    owner, start, stop, loadings = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(owner, kind="stable")
    return owner[order], start[order], stop[order], loadings[order]


def continued(
    cause: ScaledCause,
    theta: Floats,
    subjects: Ints,
    effects: Floats,
    known: FollowUp,
    until: Floats,
    rng: np.random.Generator,
    most: int = MOST_OCCURRENCES,
) -> Occurrences:
    """The occurrences in `known`, and new ones from its end to `until`. Raises Explosive."""
    ahead = replace(known, entry=known.time, time=until, after=None)
    new = Intensity.of(cause, theta, subjects, effects, ahead).draw(rng, most)
    if (old := known.until(until).recurrences.get(cause.index)) is None:
        return new
    return Occurrences.at(np.append(old.unit, new.unit), np.append(old.time, new.time))

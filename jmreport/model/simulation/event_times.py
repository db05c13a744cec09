"""Event times for known random effects, by inverting the cumulative hazard:
(25) in docs/algorithm.md."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.likelihood.blocks import hazard_blocks
from jmreport.model.likelihood.terms.exposure import rates
from jmreport.model.likelihood.terms.hazard import Hazard
from jmreport.model.likelihood.terms.interval import Interval
from jmreport.model.parameters.structure import Structure
from jmreport.model.stacks import transposed

FEWEST_CELLS, MOST_CELLS = 4, 8
# The fit's rule was measured on the observed follow-up, and a simulated one can be longer.
SPARE_POINTS = 4
INVERSION_STEPS = 80
# On the log scale: how small a share of its cell a wait can be.
DEPTH = 40
# On the log of the cumulative hazard, before a last Newton step that squares the error.
INVERSION_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Hazards:
    """The hazards of units whose random effects are known. The units are `copies` runs of the same
    subjects and entries."""

    structure: Structure
    theta: Floats
    time_points: int
    subjects: Ints
    effects: Floats
    entry: Floats
    copies: int

    def draw(self, until: Floats, rng: np.random.Generator) -> FollowUp:
        """Each unit's first event, of a cause chosen by the hazards then, or else censoring."""
        drawn = FollowUp.event_free(until.copy(), self.entry)
        units, times = self.invert(rng.standard_exponential(len(until)), until)
        drawn.time[units], drawn.cause[units] = times, 0
        if len(self.structure.causes) > 1 and len(units):
            instants = FollowUp.event_free(times, times)
            shares = np.cumsum(self._over(units, instants)[1][..., 0], axis=0)
            drawn.cause[units] = np.sum(shares[:-1] < rng.random(len(units)) * shares[-1], axis=0)
        return drawn

    def within_intervals(self, units: Ints, found: FollowUp, rng: np.random.Generator) -> Floats:
        """When these units' events happened, given their intervals and causes, to the nearest of
        the integral's nodes."""
        times, chances = np.empty(len(units)), rng.random(len(units))
        points = self.time_points + SPARE_POINTS
        for part in hazard_blocks(self.structure, self.subjects[units], found, points):
            span = self.subjects[units[part]], found.take(part), points, self.theta
            interval = Interval.of(self.structure, *span)
            values = np.column_stack([np.ones(len(part)), self.effects[units[part]]])
            shares = interval.at(self.theta).cells(values[:, :, None]).shares[:, :, 0].cumsum(1)
            cell = np.sum(shares < chances[part, None] * shares[:, -1:], axis=1)
            times[part] = interval.hazards[0].times[np.arange(len(part)), cell]
        return np.clip(times, np.nextafter(found.last_free, np.inf), found.time)

    def invert(self, targets: Floats, until: Floats) -> tuple[Ints, Floats]:
        """The units whose cumulative hazard reaches its target by `until`, and when it does.

        The copies of a subject share their cells of time, and so the design at each cell's nodes.
        The cumulative hazard over the cells says in which of them to search.
        """
        size, count = len(until) // self.copies, self._cells
        entry = self.entry[:size, None]
        longest = np.maximum(until.reshape(self.copies, size).max(axis=0)[:, None], entry)
        edges = entry + (longest - entry) * np.linspace(0, 1, count + 1) ** 2
        edges[:, -1:] = longest
        cells = FollowUp.event_free(edges[:, 1:].ravel(), edges[:, :-1].ravel())
        totals, ends = self._over(np.repeat(np.arange(size), count), cells, self.copies)
        by_unit = totals.T.reshape(len(until), count)
        before = np.cumulative_sum(by_unit, axis=1, include_initial=True)
        reached = np.sum(before[:, 1:] <= targets[:, None], axis=1)
        starts = edges[np.arange(len(until)) % size, reached]
        units = np.flatnonzero((reached < count) & (starts < until) & (before[:, -1] > 0))
        cell, copy = units % size * count + reached[units], units // size
        span, left = cells.take(cell), targets[units] - before[units, reached[units]]
        steepness = ends[:, cell, copy].sum(axis=0) * (span.time - span.entry) / totals[cell, copy]
        guesses = _guessed(left / totals[cell, copy], steepness, span.entry == 0)
        times = self._solved(units, span, left, guesses)
        in_time = times <= until[units]
        return units[in_time], times[in_time]

    @property
    def _cells(self) -> int:
        return int(np.clip(self.copies // 2, FEWEST_CELLS, MOST_CELLS))

    @property
    def _points(self) -> int:
        """A short cell needs fewer time nodes, unless it starts where the hazard is singular."""
        is_steep = any(cause.source.steep_at_zero for cause in self.structure.causes)
        return ceil((self.time_points + SPARE_POINTS) / (1 if is_steep else self._cells**0.5))

    def _over(self, units: Ints, span: FollowUp, copies: int = 1) -> tuple[Floats, Floats]:
        """The total cumulative hazard over each unit's span, as (units, copies), and the hazards at
        its end, as (causes, units, copies). The further copies are those of the same subject."""
        structure, subjects, points = self.structure, self.subjects[units], self._points
        totals = np.zeros((len(units), copies))
        ends = np.empty((len(structure.causes), *totals.shape))
        others = len(self.subjects) // self.copies * np.arange(copies)
        for part in hazard_blocks(structure, subjects, span, points * (1 + copies // MOST_CELLS)):
            values = np.insert(transposed(self.effects[units[part, None] + others]), 0, 1, axis=1)
            nodes = subjects[part], span.take(part), points, self.theta
            for k, cause in enumerate(structure.causes):
                hazard = Hazard.of(cause, structure.n_effects, *nodes).at(self.theta)
                totals[part] += hazard.cumulative(values)
                ends[k, part] = rates(hazard.log_hazard[:, -1:] @ values)[:, 0]
        return totals, ends

    def _solved(self, units: Ints, span: FollowUp, targets: Floats, guesses: Floats) -> Floats:
        """When the cumulative hazard within each span reaches its target, from a guessed share of
        the span.

        Newton's method on log H against log time at risk, where a Weibull is a line. A step that
        leaves the bracket is replaced by bisection.
        """
        high = np.log(span.time - span.entry)
        low, active = high - DEPTH, np.arange(len(units))
        position = high + np.log(np.clip(guesses, np.exp(-DEPTH), 1))
        for _ in range(INVERSION_STEPS):
            if not len(active):
                break
            here = position[active]
            so_far = FollowUp.event_free(span.entry[active] + np.exp(here), span.entry[active])
            cumulative, ends = (each[..., 0] for each in self._over(units[active], so_far))
            with np.errstate(all="ignore"):  # a hazard that underflows falls to bisection
                excess = np.log(cumulative / targets[active])
                moved = here - excess * cumulative / (ends.sum(axis=0) * np.exp(here))
            high[active] = np.where(excess > 0, here, high[active])
            low[active] = np.where(excess > 0, low[active], here)
            inside = (moved >= low[active]) & (moved <= high[active])
            position[active] = np.where(inside, moved, (low[active] + high[active]) / 2)
            settled = inside & (np.abs(excess) < INVERSION_TOLERANCE)
            active = active[~settled & (high[active] - low[active] > 1e-7)]
        time: Floats = span.entry + np.exp(position)
        return time.clip(np.nextafter(span.entry, np.inf), span.time)


def _guessed(shares: Floats, steepness: Floats, from_zero: Bools) -> Floats:
    """The share of a span that holds this share of its cumulative hazard. `steepness` is the last
    hazard over the mean one. From time 0 the hazard is taken as a power of time, else as a line."""
    first = 2 - np.minimum(steepness, 1.9)
    on_line = 2 * shares / (first + np.sqrt(np.abs(first**2 + 4 * (1 - first) * shares)))
    on_power = shares ** (1 / np.maximum(steepness, 0.1))
    return np.asarray(np.where(from_zero | (steepness > 2), on_power, on_line))

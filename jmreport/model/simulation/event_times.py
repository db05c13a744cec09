"""Event times for known random effects, by inverting the cumulative hazard:
(25) in docs/algorithm.md."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.likelihood.blocks import hazard_blocks
from jmreport.model.likelihood.terms.exposure import rates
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
        cumulative, ends = np.empty(len(units)), np.empty((len(self.structure.causes), len(units)))
        for part, causes in self._at_nodes(units, times):
            cumulative[part] = sum(np.vecdot(weights, each[:, :-1]) for weights, each in causes)
            ends[:, part] = [each[:, -1] for _, each in causes]
        return cumulative, ends

    def _at_nodes(
        self, units: Ints, times: Floats
    ) -> Iterator[tuple[Ints, list[tuple[Floats, Floats]]]]:
        """For each block and cause: the weights of the time nodes, and the hazard at those nodes
        and then at `times`."""
        structure, points, subjects = self.structure, self.time_points, self.subjects[units]
        at_risk = FollowUp.event_free(times, self.entry[units])
        for part in hazard_blocks(structure, subjects, at_risk, points):
            values = np.column_stack([np.ones(len(part)), self.effects[units[part]]])
            span, causes = (subjects[part], at_risk.take(part), points, self.theta), []
            for cause in structure.causes:
                hazard = Hazard.of(cause, structure.n_effects, *span)
                logs = np.einsum("nti,ni->nt", hazard.at(self.theta).log_hazard, values)
                count = hazard.time_weights.shape[1]
                causes.append((hazard.time_weights, rates(logs[:, np.r_[:count, -1]])))
            yield part, causes

    def _rough_waits(self, targets: Floats, until: Floats) -> Floats:
        """From entry to where the cumulative hazard reaches its target, or inf if that is past
        `until`. Each node's hazard is taken to hold for as long as the node's weight."""
        waits = np.empty(len(until))
        for part, causes in self._at_nodes(np.arange(len(until)), until):
            edges = np.hstack(
                [np.cumulative_sum(w, axis=1, include_initial=True) for w, _ in causes]
            )
            jumps = np.hstack([np.diff(r[:, :-1], prepend=0, append=0) for _, r in causes])
            order = np.argsort(edges, axis=1, kind="stable")
            edges, jumps = (np.take_along_axis(each, order, axis=1) for each in (edges, jumps))
            widths, slopes = np.diff(edges), np.maximum(np.cumsum(jumps, axis=1)[:, :-1], 1e-300)
            before = np.cumulative_sum(widths * slopes, axis=1, include_initial=True)[:, :-1]
            spent = np.clip(targets[part, None] - before, 0, widths * slopes) / slopes
            total = sum(np.vecdot(weights, each[:, :-1]) for weights, each in causes)
            waits[part] = np.where(total > targets[part], spent.sum(axis=1), np.inf)
        return waits

    def invert(self, targets: Floats, until: Floats) -> tuple[Ints, Floats]:
        """The units whose cumulative hazard reaches its target by `until`, and when it does.

        Newton's method on log H against log time at risk, where a Weibull is a line. It starts
        from a rough answer, and a step that leaves the bracket is replaced by bisection.
        """
        waits = self._rough_waits(targets, until)
        units = np.flatnonzero(waits < np.inf)
        high = np.log(until[units] - self.entry[units])
        low, active = high - 40, np.arange(len(units))
        position = np.log(np.clip(waits[units], np.exp(low), np.exp(high)))
        for _ in range(INVERSION_STEPS):
            if not len(active):
                break
            here = position[active]
            cumulative, ends = self.at(units[active], self.entry[units[active]] + np.exp(here))
            with np.errstate(all="ignore"):  # a hazard that underflows falls to bisection
                excess = np.log(cumulative / targets[units[active]])
                moved = here - excess * cumulative / (ends.sum(axis=0) * np.exp(here))
            high[active] = np.where(excess > 0, here, high[active])
            low[active] = np.where(excess > 0, low[active], here)
            inside = (moved >= low[active]) & (moved <= high[active])
            position[active] = np.where(inside, moved, (low[active] + high[active]) / 2)
            settled = inside & (np.abs(excess) < INVERSION_TOLERANCE)
            active = active[~settled & (high[active] - low[active] > 1e-7)]
        earliest = np.nextafter(self.entry[units], np.inf)
        return units, np.clip(self.entry[units] + np.exp(position), earliest, until[units])

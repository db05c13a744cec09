"""The mean count of a recurrent event at known random effects.

Given the effects, the terminal events are independent of the occurrences. So the count is the sum,
over the time nodes, of the occurrences expected there times the chance of no terminal event yet.
"""

from dataclasses import dataclass

import numpy as np

from jmreport.estimands.event_curves import Stretch
from jmreport.estimands.renewal import Renewal
from jmreport.model.arrays import Floats, Ints
from jmreport.model.parameters.scaled_cause import ScaledCause
from jmreport.model.parameters.structure import Structure

# Of the renewal equation, for each cell that an integral of the hazards would take.
RENEWAL_CELLS = 2
MOST_GRADING, LEAST_GRADING = 3.0, 1.5


def steepness(cause: ScaledCause, anchor: Floats) -> float:
    """The power of the hazard ratio with which the count can grow. On gap time, a Weibull shape
    k < 1 makes the gaps shrink as its 1/k-th power."""
    if not cause.source.on_gap_time:
        return 1.0
    return max(cause.baseline.node_power(anchor[cause.omega]) / 2, 1.0)


@dataclass(frozen=True)
class Counting:
    """Up to one time, for some subjects of one stratum. The stretch's last hazard is counted."""

    stretch: Stretch
    edges: Floats
    renewal: Renewal | None
    """None on total time."""

    @staticmethod
    def of(
        structure: Structure,
        cause: ScaledCause,
        subjects: Ints,
        start: Floats,
        time: float,
        cells: int,
        theta: Floats,
        anchor: Floats,
    ) -> Counting:
        """On gap time, `start` must be 0."""
        causes, edges, renewal = (*structure.causes, cause), np.array([0.0, time]), None
        if cause.source.on_gap_time:
            grading = min(LEAST_GRADING * steepness(cause, anchor), MOST_GRADING)
            graded = time * np.linspace(0, 1, RENEWAL_CELLS * cells + 1) ** grading
            # The first gap's hazard jumps at the baseline's own knots.
            jumps = np.concatenate([cause.shared_breaks, cause.baseline.breaks])
            edges, cells = np.union1d(graded, jumps[(jumps > 0) & (jumps < time)]), 1
            edges = edges[np.diff(edges, append=np.inf) > 1e-12 * time]
            renewal = Renewal.of(cause, theta, int(cause.strata[subjects[0]]), edges)
        stretch = Stretch.of(structure, subjects, start, edges[1:], cells, anchor, causes)
        return Counting(stretch, edges, renewal)

    def counted(self, units: Ints, masses: Floats, weights: Floats) -> Counts:
        """`masses` is (hazards, units, time nodes, effect nodes), and `weights` is (units, effect
        nodes)."""
        total = np.maximum(masses[:-1].sum(axis=0), 1e-300)
        before = np.exp(-(np.tri(total.shape[1], k=-1) @ total))
        alive, expected = before * -np.expm1(-total) / total, masses[-1]
        by_own, by_baseline = alive * expected, np.zeros(1)
        if self.renewal is not None:
            expected, by_own, by_baseline = self._renewed(units, masses[-1], alive, weights)
        seen = expected * alive
        later = np.tri(total.shape[1], k=-1).T @ seen
        by_terminal = (expected * before * np.exp(-total) - seen) / total - later
        by_log_hazard = np.concatenate([masses[:-1] * by_terminal, by_own[None]])
        return Counts(seen.sum(axis=1), by_log_hazard, by_baseline)

    def _renewed(
        self, units: Ints, masses: Floats, alive: Floats, weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The occurrences expected at each node, and the count's derivatives by the log hazard
        there and by the baseline's parameters."""
        assert self.renewal is not None
        widths, lengths = np.diff(self.edges), self.stretch.hazards[-1].time_weights[units]
        cell = np.searchsorted(self.edges[1:-1], self.stretch.nodes[units])
        within = (cell[:, None] == np.arange(len(widths))[:, None]).astype(float)
        shares = within * lengths[:, None] / widths[:, None]
        rates = np.maximum(within @ masses / widths[:, None], 1e-300)
        flat = (each.swapaxes(0, 1).reshape(len(widths), -1) for each in (rates, shares @ alive))
        *by_cell, by_baseline = self.renewal.solve(next(flat), next(flat), weights.ravel())
        counts, by_rate = (each.reshape(-1, *weights.shape).swapaxes(0, 1) for each in by_cell)
        by_mass = within.mT @ (by_rate / (rates * widths[:, None]))
        return shares.mT @ counts, masses * by_mass, by_baseline


@dataclass(frozen=True)
class Counts:
    values: Floats
    """(units, effect nodes)"""
    by_log_hazard: Floats
    """Their derivatives, in the shape of the masses."""
    by_baseline: Floats
    """What the shape of a baseline on gap time adds to the derivative of their weighted sum."""
